# SPDX-License-Identifier: GPL-2.0-only

obj-m := tdma.o
tdma-y := $(addprefix kmod/, account.o alloc.o buddy.o client.o device.o dmabuf.o \
	dump.o events.o gather.o granule.o idle.o ioctl.o main.o netlink.o params.o pool.o \
	quarantine.o region.o scrub.o sysfs.o trace.o window.o)
tdma-$(and $(CONFIG_X86),$(CONFIG_ZONE_DEVICE)) += kmod/carveout.o kmod/firmware.o

ccflags-y := -I$(src)/uapi -I$(src)/kmod -I$(obj) '-Dpr_fmt(fmt)="tdma: " fmt'

quiet_cmd_probe = GEN     $@
      cmd_probe = $(CONFIG_SHELL) $< $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
		-include $(srctree)/include/linux/compiler_types.h $(KBUILD_CPPFLAGS) \
		$(KBUILD_CFLAGS) $(KBUILD_CFLAGS_MODULE) > $@

$(obj)/features.h: $(src)/kmod/probe-features.sh $(src)/kmod/requirements.h FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/, $(tdma-y)): $(obj)/features.h
targets += features.h
