# SPDX-License-Identifier: GPL-2.0-only
# Running the tests. Other files add the packages that their tests need to TEST_PACKAGES.

TEST_PACKAGES += build test
RUN_TESTS = set -f; selftests/run-tests -j$(JOBS)

.PHONY: test test-all test-host test-deps demo

# What tests run besides themselves. Other files add to it.
test-deps: lib examples

# What one test program needs, if it is to run. Other files add to needs/<folder>/<name>.
needs/%: ;

test: ## Run the native tests and the guests' (ONLY='6.1 kmod/*' for some)
	@scripts/install-packages $(TEST_PACKAGES) vm
	@$(RUN_TESTS) $(ONLY)

test-all: ## The same, and the long runs
	@scripts/install-packages $(TEST_PACKAGES) vm
	@$(RUN_TESTS) --all $(ONLY)

test-host: ## Run the selftests on this machine's loaded module, as root
	@scripts/install-packages $(TEST_PACKAGES)
	@$(RUN_TESTS) --host $(ONLY)

demo: ## Boot a guest and have real devices use tdma's buffers (KERNEL=6.1 for the older kernel)
	@selftests/vm/run $(if $(KERNEL),--kernel $(KERNEL)) -- build/examples/demo
