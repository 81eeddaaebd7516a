# SPDX-License-Identifier: GPL-2.0-only
include ../kselftest/common.mk

# guide.sh is not installed: it compares the manual with the source tree.
TEST_GEN_PROGS := $(sort $(filter-out checkers,$(C_TESTS)) $(basename $(wildcard *.cpp)))
# Installed but not listed: it tests Valgrind's marks, not the host, and takes minutes in a guest.
TEST_GEN_PROGS_EXTENDED := checkers
LIBTDMA := $(OUTPUT)/../../lib/libtdma.so.0
TEST_FILES := $(LIBTDMA)
# The library lies beside an installed program, and in ../../lib from one in the build tree.
LDFLAGS += -Wl,-rpath,'$$ORIGIN:$$ORIGIN/../../lib'

include $(KSELFTEST)/lib.mk

$(TEST_GEN_PROGS) $(TEST_GEN_PROGS_EXTENDED): $(LIBTDMA)

# lib.mk has no rule for C++, and defines _GNU_SOURCE differently from g++.
$(OUTPUT)/%: %.cpp $(LOCAL_HDRS)
	$(call msg,CXX,,$@)
	$(Q)$(CXX) -std=gnu++17 -U_GNU_SOURCE $(CFLAGS) $(CPPFLAGS) $(LDFLAGS) \
		$< $(LIBTDMA) $(LDLIBS) -o $@

# Run by hand, build the library first. The top Makefile has done so when it is the caller.
$(LIBTDMA): $(if $(filter 0,$(MAKELEVEL)),FORCE)
	$(Q)$(MAKE) -C $(TOP) lib
FORCE:
