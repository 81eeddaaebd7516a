# SPDX-License-Identifier: GPL-2.0-only
# libtdma and its examples.

LIB_SONAME := libtdma.so.0
LIB_SOURCES := $(wildcard userlib/src/*/*.c)
EXAMPLES := $(filter-out $(OMITTED_EXAMPLES), \
	      $(patsubst userlib/%.c,build/%,$(wildcard userlib/examples/*.c)))

.PHONY: lib examples
lib: build/lib/libtdma.so build/lib/libtdma.a ## Build libtdma, shared and static, in build/lib
examples: $(EXAMPLES) ## Build the example programs in build/examples

# The folder is a prerequisite so that removing a source file relinks.
define lib_rules
$(1)/obj/lib/%.o: userlib/src/%.c
	$$(call step,CC) $$(COMPILE_C) -Iuserlib/src -fPIC -fvisibility=hidden -Wno-psabi -c $$< -o $$@

$(1)/lib/libtdma.a: $(LIB_SOURCES:userlib/src/%.c=$(1)/obj/lib/%.o) $(wildcard userlib/src/*)
	$$(call step,AR) rm -f $$@; $$(AR) rcs $$@ $$(filter %.o,$$^)

$(1)/lib/$(LIB_SONAME): $(LIB_SOURCES:userlib/src/%.c=$(1)/obj/lib/%.o) userlib/libtdma.map \
			$(wildcard userlib/src/*)
	$$(call step,LD) $$(CC) -shared -pthread $$(SANITIZE) $$(CFLAGS) $$(LDFLAGS) \
		-Wl,-soname,$(LIB_SONAME),--version-script=userlib/libtdma.map,-z,defs,-z,nodelete \
		$$(filter %.o,$$^) -o $$@

$(1)/lib/libtdma.so: $(1)/lib/$(LIB_SONAME)
	@ln -sf $(LIB_SONAME) $$@
endef
$(foreach variant,$(VARIANTS),$(eval $(call lib_rules,$(variant))))

build/examples/%: userlib/examples/%.c build/lib/libtdma.so
	$(call step,CC) $(COMPILE_C) $(LDFLAGS) $< -o $@ $(call link_libtdma,../lib) $(LDLIBS)

%/selftests/unit/arena: private LDLIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc

# Loop macros use their arguments more than once, and the lock's pause depends on the processor.
checkpatch/userlib/src/%: CHECKPATCH_FLAGS += --ignore MACRO_ARG_REUSE,ARCH_DEFINES
