# SPDX-License-Identifier: GPL-2.0-only

obj-m := tdma.o
tdma-y := kmod/main.o
tdma-y += $(addprefix kmod/abi/, admin.o anon.o call.o cgroup_path.o device.o dir.o dmabuf.o \
	dump.o fault.o file_ioctl.o file_map.o file_ops.o ioctl.o mount.o netlink.o sysfs.o window.o)
tdma-y += $(addprefix kmod/core/, account.o alloc.o buddy.o capacity.o cgroup.o client.o events.o \
	file.o granule.o holder.o lifecycle.o low_memory.o move.o pool.o pool_list.o pressure.o \
	quarantine.o quota_reclaim.o reclaim.o request.o resize.o supply.o sweep.o trace.o user.o \
	zeroing.o)
tdma-y += $(addprefix kmod/mem/, collect.o gather.o params.o region.o reserve.o scatter.o spare.o \
	spec.o)
tdma-$(and $(CONFIG_X86),$(CONFIG_ZONE_DEVICE)) += kmod/mem/carveout.o kmod/mem/firmware.o

ccflags-y := -I$(src)/uapi -I$(src)/kmod -I$(obj) '-Dpr_fmt(fmt)="tdma: " fmt'

# The source tree has the first of these files, and an installed copy has the second.
tdma-version := $(shell sed -n -e '1s/^tdma (\(.*\)).*/\1/p' -e 's/^PACKAGE_VERSION="\(.*\)"/\1/p' \
	$(wildcard $(src)/debian/changelog $(src)/dkms.conf) /dev/null)
CFLAGS_kmod/main.o := '-DTDMA_VERSION="$(or $(firstword $(tdma-version)),unknown)"'

quiet_cmd_probe = GEN     $@
      cmd_probe = $(CONFIG_SHELL) $< $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
		-include $(srctree)/include/linux/compiler_types.h $(KBUILD_CPPFLAGS) \
		$(KBUILD_CFLAGS) $(KBUILD_CFLAGS_MODULE) > $@

$(obj)/features.h: $(src)/kmod/probe-features.sh $(src)/kmod/requirements.h FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/, $(tdma-y)): $(obj)/features.h
targets += features.h
