# SPDX-License-Identifier: GPL-2.0-only
# This file has the shared settings. The rules are in mk/:
#
#   build.mk     lib, examples, tools, cuda, tensorflow, slurm, man, kmod
#   install.mk   install, uninstall, deb, rpm
#   test.mk      test, test-all, test-host, demo, kselftest-install, fuzz, coverage, test programs
#   runtimes.mk  test-gpu, and the test programs that need an ML runtime or CUDA
#   bench.mk     bench, bench-page
#   check.mk     lint (and its parts, such as lint-layers), abi-check, abi-baseline
#
# "make help" lists each target whose line ends in a comment with two hashes.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-print-directory

# Another system's compiler may have warnings that Debian 12's lacks.
ifeq ($(shell grep -sx VERSION_CODENAME=bookworm /etc/os-release),)
export WERROR ?= 0
endif
ifneq ($(filter true,$(CI))$(filter lint% test%,$(MAKECMDGOALS)),)
export WERROR ?= 1
endif

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter $(if $(filter 1,$(WERROR)),-Werror)
TDMA_CPPFLAGS := -D_GNU_SOURCE -Iuserlib/include -Iuapi

# The library and the tests are built three times, in folders with the same layout.
VARIANTS := build build/asan build/tsan
build/asan/%: SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all \
			  -fno-omit-frame-pointer
build/tsan/%: SANITIZE := -fsanitize=thread

# ASSERTIONS=1 makes the library check its locks and invariants. Sanitized builds always do.
ASSERTIONS ?= 0
ASSERT_FLAGS = $(if $(SANITIZE)$(filter 1,$(ASSERTIONS)),-DTDMA_ASSERTIONS)

# A target adds flags of its own through EXTRA_FLAGS and LDLIBS.
COMMON_FLAGS = $(TDMA_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(SANITIZE) $(ASSERT_FLAGS) -pthread \
	       -MMD -MP -MF $@.dep
COMPILE_C = $(CC) -std=gnu11 $(COMMON_FLAGS) $(CFLAGS) $(EXTRA_FLAGS)
COMPILE_CXX = $(CXX) -std=gnu++17 $(COMMON_FLAGS) $(CXXFLAGS) $(EXTRA_FLAGS)

# $(call link_libtdma,PATH): link with the libtdma.so in the folder at PATH from the program's.
link_libtdma = -L$(@D)/$(1) -Wl,-rpath,'$$ORIGIN/$(1)' -ltdma

# $(call step,WHAT) starts a recipe line: it makes the target's folder and says what is going on.
# V=1 shows the whole command.
step = $(if $(filter 1,$(V)),,@printf '  %-7s %s\n' $(1) $@;) mkdir -p $(@D);

# How many compilers, linters or tests run at once under make test and make lint.
JOBS ?= $(shell nproc)

# The -j option for a recursive make that runs after packages have been installed.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# $(call find_files,FOLDER,PATTERN): the matching files at any depth, sorted.
find_files = $(sort $(shell find $(1) -name '$(2)' ! -name '.*'))

include $(addprefix mk/,build.mk install.mk test.mk runtimes.mk bench.mk check.mk)

.PHONY: all clean help
all: lib examples kmod ## Build the library, the examples and the module; install nothing

clean: ## Remove build/ (downloads stay in the cache)
	rm -rf build

help: ## List the targets
	@grep -hE '^[a-z][a-z0-9-]*:.*## ' $(filter Makefile %.mk,$(MAKEFILE_LIST)) | \
		sed 's/:.*## /\t/' | sort | awk -F '\t' '{ printf "  make %-18s %s\n", $$1, $$2 }'

# packages-PURPOSE installs that purpose's rows of scripts/packages. No plain build depends on it.
packages-%:
	@scripts/install-packages $*

# The folders left out hold other trees, whose makes may be writing their lists at this moment.
-include $(shell find build \( -path build/kmod -o -path build/cross -o -path build/deb \) \
	-prune -o -name '*.dep' -print 2>/dev/null)
