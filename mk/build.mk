# SPDX-License-Identifier: GPL-2.0-only
# What the project ships: the library, its examples, tdmactl, the adapters, man pages, the module.

# --- libtdma ---

LIB_SONAME := libtdma.so.0
LIB_SOURCES := $(call find_files,userlib/src,*.c)
LIB_FLAGS := -Iuserlib/src -fPIC -fvisibility=hidden -Wno-psabi
# The folders are prerequisites so that removing a source file relinks.
LIB_FOLDERS := $(sort $(dir $(LIB_SOURCES)))

# $(call lib_objects,VARIANT)
lib_objects = $(LIB_SOURCES:userlib/src/%.c=$(1)/obj/lib/%.o)

.PHONY: lib
lib: build/lib/libtdma.so build/lib/libtdma.a build/lib/libtdma-preload.so ## Build libtdma and the preload library in build/lib (ASSERTIONS=1 for its debug checks)

# Objects in different folders can have the same name, so ar must append (q) and not replace (r).
define lib_rules
$(1)/obj/lib/%.o: userlib/src/%.c
	$$(call step,CC) $$(COMPILE_C) $(LIB_FLAGS) -c $$< -o $$@

$(1)/lib/libtdma.a: $(call lib_objects,$(1)) $(LIB_FOLDERS)
	$$(call step,AR) rm -f $$@; $$(AR) qcs $$@ $$(filter %.o,$$^)

$(1)/lib/$(LIB_SONAME): $(call lib_objects,$(1)) $(LIB_FOLDERS) userlib/libtdma.map
	$$(call step,LD) $$(CC) -shared -pthread $$(SANITIZE) $$(CFLAGS) $$(LDFLAGS) \
		-Wl,-soname,$(LIB_SONAME),--version-script=userlib/libtdma.map,-z,defs,-z,nodelete \
		$$(filter %.o,$$^) -o $$@

$(1)/lib/libtdma.so: $(1)/lib/$(LIB_SONAME)
	@ln -sf $(LIB_SONAME) $$@
endef
$(foreach variant,$(VARIANTS),$(eval $(call lib_rules,$(variant))))

# Changing ASSERTIONS replaces this file, which recompiles what depends on it.
ASSERTIONS_STAMP := build/obj/assertions-$(ASSERTIONS)
$(call lib_objects,build): $(ASSERTIONS_STAMP)
$(ASSERTIONS_STAMP):
	@mkdir -p $(@D); rm -f $(@D)/assertions-*; touch $@

# --- Examples ---

# $(call unless_header,HEADER,WORD): WORD, if the compiler cannot find HEADER.
unless_header = $(shell $(CC) $(CPPFLAGS) -E -include $(1) - </dev/null >/dev/null 2>&1 || echo $(2))

PKG_CONFIG ?= pkg-config

# Plain make leaves out an example whose library is not installed.
OMITTED_EXAMPLES := $(call unless_header,infiniband/verbs.h,build/examples/rdma) \
		    $(call unless_header,liburing.h,build/examples/uring) \
		    $(shell $(PKG_CONFIG) --exists libdpdk 2>/dev/null || echo build/examples/dpdk)
EXAMPLES := $(filter-out $(OMITTED_EXAMPLES), \
	      $(patsubst userlib/%.c,build/%,$(wildcard userlib/examples/*.c)))
# Only the tests build these, so that plain make needs no g++.
CXX_EXAMPLES := $(patsubst userlib/%.cpp,build/%,$(wildcard userlib/examples/*.cpp))

.PHONY: examples
examples: $(EXAMPLES) ## Build the example programs in build/examples

build/examples/%: userlib/examples/%.c build/lib/libtdma.so
	$(call step,CC) $(COMPILE_C) $(LDFLAGS) $< -o $@ $(call link_libtdma,../lib) $(LDLIBS)

build/examples/%: userlib/examples/%.cpp build/lib/libtdma.so
	$(call step,CXX) $(COMPILE_CXX) $(LDFLAGS) $< -o $@ $(call link_libtdma,../lib) $(LDLIBS)

build/examples/dpdk: private EXTRA_FLAGS += \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libdpdk))
build/examples/dpdk: private LDLIBS += $(shell $(PKG_CONFIG) --libs libdpdk)
build/examples/rdma: private LDLIBS += -libverbs
build/examples/uring: private LDLIBS += -luring

# --- tdmactl ---

TOOL_OBJECTS := $(patsubst userlib/%.c,build/obj/%.o,$(call find_files,userlib/tools,*.c))

# Expanded only in recipes, so that the rest of the project builds without libnl.
libnl = $(or $(shell $(PKG_CONFIG) --$(1) libnl-genl-3.0 2>/dev/null), \
	     $(error tdmactl needs pkg-config and libnl-genl-3; 'make packages-tools' installs them))
# A 32-bit tdmactl has to stat files of over 2 GiB too.
TOOL_FLAGS = -D_FILE_OFFSET_BITS=64 -iquote userlib/tools \
	     $(patsubst -I%,-isystem %,$(call libnl,cflags)) \
	     -DTDMACTL_VERSION='"$(VERSION)"'

.PHONY: tools
tools: build/bin/tdmactl ## Build build/bin/tdmactl, which needs libnl

build/obj/tools/%.o: userlib/tools/%.c
	$(call step,CC) $(COMPILE_C) $(TOOL_FLAGS) -c $< -o $@
build/obj/tools/main.o: $(wildcard debian/changelog)

build/bin/tdmactl: $(TOOL_OBJECTS)
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(call libnl,libs) -ldl

# --- Adapters (pip builds the Python package, and ONNX Runtime's is one header) ---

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

PRELOAD_OBJECTS := $(patsubst userlib/adapters/%.c,build/obj/%.o, \
		     $(wildcard userlib/adapters/preload/*.c))

# The compiler must not turn these calls into one another. -O2 comes last because libtdma's
# reallocarray() is told by its return address, which only a tail call keeps.
build/obj/preload/%.o: userlib/adapters/preload/%.c
	$(call step,CC) $(COMPILE_C) -O2 -fPIC -fvisibility=hidden -fno-builtin -c $< -o $@

# No program links with it, so its soname has no version. Its fork handlers must outlive a dlclose().
build/lib/libtdma-preload.so: $(PRELOAD_OBJECTS) build/lib/libtdma.so
	$(call step,LD) $(CC) -shared -pthread $(CFLAGS) $(LDFLAGS) \
		-Wl,-soname,$(@F),-z,defs,-z,now,-z,nodelete $(PRELOAD_OBJECTS) -o $@ \
		-L$(@D) -Wl,-rpath,'$$ORIGIN' -ltdma -ldl

build/obj/tensorflow.o: userlib/adapters/tensorflow/tensorflow.cpp | $(TENSORFLOW)
	$(call step,CXX) $(COMPILE_CXX) $(ADAPTER_FLAGS) $(TENSORFLOW_FLAGS) -fPIC \
		-fvisibility=hidden -c $< -o $@

# Its soname has no version, because it works only with the TensorFlow that it was built against.
build/lib/libtdma-tensorflow.so: build/obj/tensorflow.o build/lib/libtdma.so
	$(call step,LD) $(CXX) -shared -pthread $(LDFLAGS) -Wl,-soname,$(@F),-z,nodelete $< -o $@ \
		$(call link_libtdma,.) $(call link_prefix,$(TENSORFLOW)) -ltensorflow_framework

# --- The Slurm plugin ---

SLURM_PLUGIN ?= build/lib/spank_tdma.so
SLURM_MAP := userlib/schedulers/slurm/plugin.map

.PHONY: slurm
slurm: $(SLURM_PLUGIN) ## Build the Slurm plugin in build/lib, which needs Slurm's headers

# It fits only the Slurm whose headers it was built with, and make cannot see those change, so it
# is always rebuilt. It links no libslurm: the program that loads it has those functions.
$(SLURM_PLUGIN): $(wildcard userlib/schedulers/slurm/*.c) FORCE
	$(call step,CC) $(COMPILE_C) -shared -fPIC $(LDFLAGS) -Wl,--version-script=$(SLURM_MAP) \
		$(filter %.c,$^) -o $@

# --- The library's man pages, generated from the comments in its header ---

.PHONY: man
man: build/man/man3/libtdma.3 ## Make libtdma's man pages; read them with man -M build/man libtdma

build/man/man3/libtdma.3: userlib/include/tdma/tdma.h scripts/make-man debian/changelog
	$(call step,MAN) rm -f $(@D)/*; scripts/make-man $< $(@D) $(VERSION) \
		"$$(date -u +%F -d "$$(sed -n '/^ -- /{s/.*>  //p;q}' debian/changelog)")"

# --- The module: for the running kernel, for KDIR=<headers>, or for a guest's KERNEL=<name> ---

ifdef KERNEL
KDIR = $$(scripts/fetch-kernel '$(KERNEL)')/build
kmod guest-modules: export WERROR ?= 1
else
KDIR ?= /lib/modules/$(shell uname -r)/build
endif

# $(call build_module,FOLDER): a recipe line that builds FOLDER/Kbuild into build/kmod/<release>/.
build_module = kdir="$(KDIR)" && scripts/build-module "$$kdir" $(1)

.PHONY: kmod
kmod: ## Build build/kmod/<release>/tdma.ko (KDIR=<headers> or KERNEL=<a guest's> for another kernel)
	+@$(call build_module,.)
