# SPDX-License-Identifier: GPL-2.0-only
# How test programs are built: selftests/DIR/NAME.c becomes <variant>/selftests/DIR/NAME.

UNIT_FLAGS := -Iuserlib/src -iquote kmod
# Only tests of the module's code see the stand-ins for kernel headers.
SHIM_FLAGS := -Iselftests/unit/shim
SHIM_TESTS := selftests/unit/buddy%
# The harness's macros take four times as long to compile with optimisation, and the work is done
# in the library or the kernel.
QUICK_FLAGS := -O0 $(TEST_FLAGS)

$(HARNESS):
	@mkdir -p build; tools=$$(scripts/fetch-tool kernel-tools) && ln -sfn "$$tools" $(@D)

define selftest_rules
$(1)/selftests/unit/%: selftests/unit/%.c $(if $(LIB_SOURCES),$(1)/lib/libtdma.a) | $(HARNESS)
	$$(call step,CC) $$(COMPILE_C) $(TEST_FLAGS) $(UNIT_FLAGS) \
		$$(if $$(filter $(SHIM_TESTS),$$<),$(SHIM_FLAGS)) $$(LDFLAGS) $$< -o $$@ \
		$$(filter %.a,$$^) $$(LDLIBS)

$(1)/selftests/kmod/%: selftests/kmod/%.c | $(HARNESS)
	$$(call step,CC) $$(COMPILE_C) $(QUICK_FLAGS) $$(LDFLAGS) $$< -o $$@ $$(LDLIBS)

$(1)/selftests/%: selftests/%.c $(1)/lib/libtdma.so | $(HARNESS)
	$$(call step,CC) $$(COMPILE_C) $(QUICK_FLAGS) $$(LDFLAGS) $$< -o $$@ \
		$$(call link_libtdma,../../lib) $$(LDLIBS)

$(1)/selftests/%: selftests/%.cpp $(1)/lib/libtdma.so | $(HARNESS)
	$$(call step,CXX) $$(COMPILE_CXX) $(QUICK_FLAGS) $$(LDFLAGS) $$< -o $$@ \
		$$(call link_libtdma,../../lib) $$(LDLIBS)
endef
$(foreach variant,$(VARIANTS),$(eval $(call selftest_rules,$(variant))))
