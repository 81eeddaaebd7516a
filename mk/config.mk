# SPDX-License-Identifier: GPL-2.0-only
# Settings that the other files under mk/ share. This one is read first.

ifneq ($(filter true,$(CI))$(filter lint% test%,$(MAKECMDGOALS)),)
export WERROR ?= 1
endif

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter $(if $(filter 1,$(WERROR)),-Werror)
TDMA_CPPFLAGS := -D_GNU_SOURCE -Iuserlib/include -Iuapi

HARNESS := build/kernel-tools/kselftest_harness.h
TEST_FLAGS := -isystem build/kernel-tools -Iselftests/include -iquote userlib/examples

# The library and the tests are built three times, in folders with the same layout.
VARIANTS := build build/asan build/tsan
build/asan/%: SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all \
			  -fno-omit-frame-pointer
build/tsan/%: SANITIZE := -fsanitize=thread

# A target adds flags of its own through EXTRA_FLAGS and LDLIBS.
COMMON_FLAGS = $(TDMA_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(SANITIZE) -pthread -MMD -MP -MF $@.dep
COMPILE_C = $(CC) -std=gnu11 $(COMMON_FLAGS) $(CFLAGS) $(EXTRA_FLAGS)
COMPILE_CXX = $(CXX) -std=gnu++17 $(COMMON_FLAGS) $(CXXFLAGS) $(EXTRA_FLAGS)

# $(call link_libtdma,PATH): link with the libtdma.so in the folder at PATH from the program's.
link_libtdma = -L$(@D)/$(1) -Wl,-rpath,'$$ORIGIN/$(1)' -ltdma

# $(call step,WHAT) starts a recipe line: it makes the target's folder and says what is going on.
# V=1 shows the whole command.
step = $(if $(filter 1,$(V)),,@printf '  %-7s %s\n' $(1) $@;) mkdir -p $(@D);

# How many compilers, linters or tests run at once under make test and make lint.
JOBS ?= $(shell nproc)

# packages-NAME installs what scripts/packages/NAME lists. Plain builds never depend on it.
packages-%:
	@scripts/install-packages $*

# For the second make of a goal that first installs packages.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
