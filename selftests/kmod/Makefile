# SPDX-License-Identifier: GPL-2.0-only
include ../kselftest/common.mk

TEST_GEN_PROGS := $(C_TESTS)
TEST_GEN_FILES := count-pages sysfs-class-tdma

include $(KSELFTEST)/lib.mk

$(OUTPUT)/load: | $(OUTPUT)/count-pages
$(OUTPUT)/count-pages: ../vm/count-pages.c
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) $< -o $@

$(OUTPUT)/sysfs: | $(OUTPUT)/sysfs-class-tdma
$(OUTPUT)/sysfs-class-tdma: $(TOP)/Documentation/ABI/sysfs-class-tdma
	$(Q)cp $< $@
