# SPDX-License-Identifier: GPL-2.0-only
# The check that interfaces only grow.

TEST_PACKAGES += abi
CHECK_ABI = CC='$(CC)' scripts/check-abi $(1) selftests/abi/baseline build/lib/libtdma.so \
	    build/lib/libtdma-cuda.so

.PHONY: abi-check abi-baseline
abi-check: packages-abi lib cuda ## Fail if an interface has changed in a way that breaks its users
	@$(call CHECK_ABI,check)

abi-baseline: packages-abi lib cuda ## Record today's interfaces as what abi-check holds to
	@$(call CHECK_ABI,refresh)

test-deps: cuda
