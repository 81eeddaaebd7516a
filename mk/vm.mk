# SPDX-License-Identifier: GPL-2.0-only
# What the guest runner needs built.

# test-deps for the arm64 and i386 guests: what can be built with a cross compiler.
.PHONY: cross-deps
cross-deps: lib tools examples $(CXX_EXAMPLES)

build/vm/%: selftests/vm/%.c
	$(call step,CC) $(COMPILE_C) $(LDFLAGS) $< -o $@
