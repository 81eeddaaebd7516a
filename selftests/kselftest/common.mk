# SPDX-License-Identifier: GPL-2.0-only
# What the Makefiles of selftests/kmod and selftests/lib set before they include the kernel's lib.mk.

TOP := ../..
KSELFTEST := $(shell $(TOP)/scripts/fetch-tool kernel-tools)
$(if $(KSELFTEST),,$(error The kernel's lib.mk could not be fetched))

OUTPUT ?= $(TOP)/build/selftests/$(lastword $(subst /, ,$(CURDIR)))
$(shell mkdir -p $(OUTPUT))

# The harness's macros take four times as long to compile with optimisation.
CFLAGS += -O0 -g -Wall -pthread -isystem $(KSELFTEST) \
	  -I$(TOP)/selftests/include -I$(TOP)/uapi -I$(TOP)/userlib/include
LOCAL_HDRS += $(shell find . $(TOP)/selftests/include $(TOP)/uapi $(TOP)/userlib/include \
		      -name '*.h' -o -name '*.hpp')

C_TESTS := $(basename $(wildcard *.c))

# lib.mk's first target is the default, but the rule below comes before it.
.DEFAULT_GOAL := all
$(C_TESTS:%=$(OUTPUT)/%): private CFLAGS += -std=gnu11
$(C_TESTS:%=$(OUTPUT)/%): ../kselftest/restore_module.c

# "make run_tests" looks for the settings file only inside the kernel's tree.
export kselftest_override_timeout := $(shell sed -n 's/^timeout=//p' settings)
