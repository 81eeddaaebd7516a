# SPDX-License-Identifier: GPL-2.0-only
# What the guest runner needs built.

build/vm/%: selftests/vm/%.c
	$(call step,CC) $(COMPILE_C) $(LDFLAGS) $< -o $@
