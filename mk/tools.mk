# SPDX-License-Identifier: GPL-2.0-only
# tdmactl, and the tests of it and of the kernel interfaces that it reads.

TOOL_OBJECTS := $(patsubst userlib/%.c,build/obj/%.o,$(wildcard userlib/tools/*.c))
PKG_CONFIG ?= pkg-config

# Expanded only in recipes, so that the rest of the project builds without libnl.
libnl = $(or $(shell $(PKG_CONFIG) --$(1) libnl-genl-3.0 2>/dev/null), \
	     $(error tdmactl needs pkg-config and libnl-genl-3; 'make packages-tools' installs them))
TOOL_FLAGS = $(patsubst -I%,-isystem %,$(call libnl,cflags)) -DTDMACTL_VERSION='"$(VERSION)"'

.PHONY: tools
tools: build/bin/tdmactl ## Build build/bin/tdmactl, which needs libnl

build/obj/tools/%.o: userlib/tools/%.c
	$(call step,CC) $(COMPILE_C) $(TOOL_FLAGS) -c $< -o $@
build/obj/tools/main.o: $(wildcard debian/changelog)

build/bin/tdmactl: $(TOOL_OBJECTS)
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(call libnl,libs)

TEST_PACKAGES += tools tools-test
test-deps: tools build/promtool

build/promtool:
	@mkdir -p build; folder=$$(scripts/fetch-tool promtool) && ln -sf "$$folder/promtool" $@

LINT_PACKAGES += tools
tidy/userlib/tools/%: private EXTRA_FLAGS += $(TOOL_FLAGS)
# Tracepoints have a layout of their own throughout the kernel, and a loop's macro reuses its cursor.
checkpatch/kmod/trace.h: CHECKPATCH_FLAGS = --ignore PARENTHESIS_ALIGNMENT,OPEN_ENDED_LINE
checkpatch/userlib/tools/netlink.h: CHECKPATCH_FLAGS += --ignore MACRO_ARG_REUSE
