# SPDX-License-Identifier: GPL-2.0-only
# The adapters that are libraries. pip builds the Python package; ONNX Runtime's is one header.

ADAPTER_FLAGS := -Iuserlib/adapters/include
CUDA_SONAME := libtdma-cuda.so.0
CUDA_MAP := userlib/adapters/cuda/libtdma-cuda.map

TENSORFLOW ?= build/runtimes/tensorflow
TENSORFLOW_FLAGS = -DNDEBUG $(addprefix -isystem $(TENSORFLOW)/include,/ /tensorflow/third_party \
		   /tensorflow/third_party/xla /tensorflow/third_party/xla/third_party/tsl)

# $(call link_prefix,PREFIX): find libraries under PREFIX, now and at run time.
link_prefix = -L$(1)/lib -Wl,-rpath,$(abspath $(1))/lib

.PHONY: cuda tensorflow
cuda: build/lib/libtdma-cuda.so ## Build the CUDA adapter in build/lib; it needs no CUDA toolkit
tensorflow: build/lib/libtdma-tensorflow.so ## Build the TensorFlow adapter (TENSORFLOW=<prefix>)

define cuda_rules
$(1)/obj/cuda/%.o: userlib/adapters/cuda/%.c
	$$(call step,CC) $$(COMPILE_C) $(ADAPTER_FLAGS) -fPIC -fvisibility=hidden -c $$< -o $$@

$(1)/lib/$(CUDA_SONAME): $(1)/obj/cuda/cuda.o $(1)/obj/cuda/driver.o $(1)/lib/libtdma.so $(CUDA_MAP)
	$$(call step,LD) $$(CC) -shared -pthread $$(SANITIZE) $$(CFLAGS) $$(LDFLAGS) \
		-Wl,-soname,$(CUDA_SONAME),--version-script=$(CUDA_MAP),-z,defs,-z,nodelete \
		$$(filter %.o %.so,$$^) -ldl -o $$@

$(1)/lib/libtdma-cuda.so: $(1)/lib/$(CUDA_SONAME)
	@ln -sf $(CUDA_SONAME) $$@
endef
$(foreach variant,$(VARIANTS),$(eval $(call cuda_rules,$(variant))))

build/obj/tensorflow.o: userlib/adapters/tensorflow/tensorflow.cpp | $(TENSORFLOW)
	$(call step,CXX) $(COMPILE_CXX) $(ADAPTER_FLAGS) $(TENSORFLOW_FLAGS) -fPIC \
		-fvisibility=hidden -c $< -o $@

# It has no version, being good only for the TensorFlow that it was built with.
build/lib/libtdma-tensorflow.so: build/obj/tensorflow.o build/lib/libtdma.so
	$(call step,LD) $(CXX) -shared -pthread $(LDFLAGS) -Wl,-soname,$(@F),-z,nodelete $< -o $@ \
		$(call link_libtdma,.) $(call link_prefix,$(TENSORFLOW)) -ltensorflow_framework
