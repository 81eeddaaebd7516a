# SPDX-License-Identifier: GPL-2.0-only
# The adapters' test programs, and the runtimes that they need. Most of those come from
# conda-forge. Without micromamba the programs are not built, and their tests skip.

RUNTIMES := build/runtimes
PYTORCHES := pytorch $(addprefix pytorch-,2.4 2.9 newest cuda)
RUNTIME_PREFIXES := $(addprefix $(RUNTIMES)/,onnxruntime $(PYTORCHES) tensorflow unmodified)
MICROMAMBA := $(shell command -v micromamba)
if_micromamba = $(if $(MICROMAMBA),$(1))

ONNXRUNTIME_FLAGS := -isystem $(RUNTIMES)/onnxruntime/include/onnxruntime/core/session
pytorch_flags = -std=gnu++20 -DNDEBUG -isystem $(RUNTIMES)/$(1)/include \
		-iquote userlib/adapters/pytorch
PYTORCH_FLAGS := $(call pytorch_flags,pytorch)
PYTHON_SOURCES := pyproject.toml setup.py build/lib/libtdma.so build/lib/libtdma-cuda.so \
		  $(call find_files,$(addprefix userlib/adapters/,python pytorch include),*.*)

# make goes by the age of the folder in the cache, which other clones share. So touch it only when
# it replaces another version, or each new clone would have all the others compile again.
$(RUNTIME_PREFIXES): scripts/fetch-runtime
	@mkdir -p $(@D); prefix=$$(scripts/fetch-runtime $(@F)) && \
		if [ ! -L $@ ]; then ln -sfn "$$prefix" $@; \
		elif [ "$$(readlink $@)" != "$$prefix" ]; then ln -sfn "$$prefix" $@ && touch $@; fi

# The package, as pip installs it for Debian's Python and for PyTorch's. A lock keeps the two
# apart, because pip builds in the tree.
PIP_INSTALL = rm -rf $(@D); MAKEFLAGS= flock $(RUNTIMES) $(1) -m pip install --quiet --no-index \
	      --no-build-isolation --root-user-action ignore --target $(@D) . && touch $@

$(RUNTIMES)/debian-site/installed: $(PYTHON_SOURCES) | packages-python
	$(call step,PIP) $(call PIP_INSTALL,/usr/bin/python3)

$(PYTORCHES:%=$(RUNTIMES)/%-site/installed): $(RUNTIMES)/%-site/installed: $(PYTHON_SOURCES) \
		$(RUNTIMES)/%
	$(call step,PIP) $(call PIP_INSTALL,$(RUNTIMES)/$*/bin/python)

# Compile the PyTorch adapters here: a guest cannot write to their cache, and would be slow.
$(RUNTIMES)/%-site/compiled: $(RUNTIMES)/%-site/installed
	$(call step,CXX) selftests/runtimes/run-python $* -c 'import tdma; tdma.torch.build()' \
		&& touch $@

$(VARIANTS:%=%/mock/libcuda.so.1): %/mock/libcuda.so.1: selftests/runtimes/mock/driver.c
	$(call step,CC) $(COMPILE_C) $(LDFLAGS) -shared -fPIC -Wl,-soname,$(@F) $< -o $@

LINK_MOCK = -Wl,-rpath,'$$ORIGIN/../../mock' $(@D)/../../mock/libcuda.so.1

define cuda_test_rules
$(addprefix $(1)/selftests/runtimes/,cuda_gpu cuda_mock): $(1)/lib/libtdma-cuda.so
$(1)/selftests/runtimes/cuda_mock: $(1)/mock/libcuda.so.1
endef
$(foreach variant,$(VARIANTS),$(eval $(call cuda_test_rules,$(variant))))
%/selftests/runtimes/cuda_gpu: private EXTRA_FLAGS += $(ADAPTER_FLAGS)
%/selftests/runtimes/cuda_gpu: private LDLIBS += -ltdma-cuda -ldl
%/selftests/runtimes/cuda_mock: private EXTRA_FLAGS += $(ADAPTER_FLAGS)
%/selftests/runtimes/cuda_mock: private LDLIBS += -ltdma-cuda $(LINK_MOCK)

# -O0, because the runtimes' headers are slow to compile with optimisation.
BUILD_PROGRAM = $(COMPILE_CXX) -O0 -g0 $(TEST_FLAGS) $(ADAPTER_FLAGS) $(LDFLAGS) $< -o $@ \
		$(LDLIBS) $(call link_libtdma,../../lib)

$(RUNTIMES)/bin/%: selftests/runtimes/programs/%.cpp build/lib/libtdma.so | $(HARNESS)
	$(call step,CXX) $(BUILD_PROGRAM)

$(RUNTIMES)/bin/onnxruntime: $(RUNTIMES)/onnxruntime
$(RUNTIMES)/bin/onnxruntime: private EXTRA_FLAGS += $(ONNXRUNTIME_FLAGS)
$(RUNTIMES)/bin/onnxruntime: private LDLIBS += $(call link_prefix,$(RUNTIMES)/onnxruntime) \
	-lonnxruntime

# One program on the mock driver, built for a CPU build of PyTorch and for the CUDA build.
PYTORCH_CUDA_TESTS := $(addprefix $(RUNTIMES)/bin/pytorch_cuda,-on-pytorch -on-pytorch-cuda)
$(PYTORCH_CUDA_TESTS): $(RUNTIMES)/bin/pytorch_cuda-on-%: \
		selftests/runtimes/programs/pytorch_cuda.cpp $(RUNTIMES)/% \
		build/lib/libtdma-cuda.so build/mock/libcuda.so.1 | $(HARNESS)
	$(call step,CXX) $(BUILD_PROGRAM)
$(PYTORCH_CUDA_TESTS): private EXTRA_FLAGS += $(call pytorch_flags,$*)
$(PYTORCH_CUDA_TESTS): private LDLIBS += $(LINK_MOCK) $(call link_prefix,$(RUNTIMES)/$*) \
	-ltorch_cpu -lc10 -ltdma-cuda
$(RUNTIMES)/bin/pytorch_cuda-on-pytorch-cuda: private LDLIBS += -Wl,--no-as-needed -lc10_cuda

$(addprefix $(RUNTIMES)/bin/tensorflow_,allocator model): | $(TENSORFLOW)
$(RUNTIMES)/bin/tensorflow_allocator: build/lib/libtdma-tensorflow.so
$(RUNTIMES)/bin/tensorflow_%: private EXTRA_FLAGS += $(TENSORFLOW_FLAGS)
$(RUNTIMES)/bin/tensorflow_%: private LDLIBS += $(call link_prefix,$(TENSORFLOW)) \
	-Wl,--copy-dt-needed-entries -ltensorflow_framework
$(RUNTIMES)/bin/tensorflow_allocator: private LDLIBS += -ltdma-tensorflow
$(RUNTIMES)/bin/tensorflow_model: private LDLIBS += -ltensorflow_cc

needs/runtimes/cuda_gpu_mocked: build/selftests/runtimes/cuda_gpu build/mock/libcuda.so.1
needs/runtimes/numpy: $(RUNTIMES)/debian-site/installed build/mock/libcuda.so.1
needs/runtimes/numpy_suite: $(call if_micromamba,$(RUNTIMES)/pytorch-site/installed)
needs/runtimes/onnxruntime: $(call if_micromamba,$(RUNTIMES)/bin/onnxruntime)
needs/runtimes/pip: packages-python
needs/runtimes/pytorch: $(call if_micromamba,$(RUNTIMES)/pytorch-site/compiled)
needs/runtimes/pytorch_loader needs/runtimes/pytorch_weights: needs/runtimes/pytorch
needs/runtimes/pytorch_unchanged: needs/runtimes/pytorch
needs/runtimes/pytorch_2_4: $(call if_micromamba,$(RUNTIMES)/pytorch-2.4-site/compiled)
needs/runtimes/pytorch_2_9: $(call if_micromamba,$(RUNTIMES)/pytorch-2.9-site/compiled)
needs/runtimes/pytorch_newest: $(call if_micromamba,$(RUNTIMES)/pytorch-newest-site/compiled)
needs/runtimes/pytorch_cuda: $(call if_micromamba,$(RUNTIMES)/bin/pytorch_cuda-on-pytorch)
needs/runtimes/pytorch_cuda_build: $(call if_micromamba,$(RUNTIMES)/pytorch-cuda-site/compiled \
					$(RUNTIMES)/bin/pytorch_cuda-on-pytorch-cuda)
needs/runtimes/pytorch_gpu_mocked: $(call if_micromamba,$(RUNTIMES)/pytorch) build/mock/libcuda.so.1
needs/runtimes/tensorflow: $(call if_micromamba,$(addprefix $(RUNTIMES)/bin/tensorflow_,allocator model))
needs/runtimes/unmodified: $(call if_micromamba,$(RUNTIMES)/unmodified)

# --- make test-gpu: it installs and fetches nothing, and needs no module ---

# Status 4 is a skip.
.PHONY: test-gpu
test-gpu: ## Check CUDA on this machine's GPU, with the PyTorch that python3 has (or PYTHON=)
	@selftests/runtimes/test-gpu $(ONLY) || test $$? = 4
