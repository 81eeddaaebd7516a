// SPDX-License-Identifier: GPL-2.0-only
/*
 * tdma: pools of pinnable huge-page memory. This file only starts and stops
 * the parts. LAYERS lists them; to learn the code, begin with core/pool.h.
 *
 * Throughout the module, a function that can fail returns a negative errno, as
 * an int or in an ERR_PTR(). A search that finds nothing returns false or NULL.
 */
#include <linux/module.h>

#include "abi/device.h"
#include "abi/mount.h"
#include "abi/netlink.h"
#include "compat.h"	/* srcversion covers only the headers in a source file's own folder */
#include "core/cgroup.h"
#include "core/client.h"
#include "core/events.h"
#include "core/lifecycle.h"
#include "core/pressure.h"

static int __init tdma_init(void)
{
	int err;

	err = tdma_pools_create();
	if (err)
		return err;
	err = tdma_pressure_register();
	if (err)
		goto destroy_pools;
	err = tdma_client_fs_mount();
	if (err)
		goto unregister_pressure;
	err = tdma_netlink_register();
	if (err)
		goto unmount;
	err = tdma_devices_register();
	if (err)
		goto unregister_netlink;
	/* This comes after the devices because it fails only if its name is taken. */
	err = tdma_fs_register();
	if (err)
		goto unregister_devices;
	return 0;

unregister_devices:
	tdma_devices_unregister();
unregister_netlink:
	tdma_netlink_unregister();
unmount:
	tdma_client_fs_unmount();
unregister_pressure:
	tdma_pressure_unregister();
destroy_pools:
	tdma_pools_destroy();
	tdma_events_clear();
	tdma_cgroups_destroy();
	pr_err("cannot register with the kernel: %pe\n", ERR_PTR(err));
	return err;
}
module_init(tdma_init);

static void __exit tdma_exit(void)
{
	tdma_fs_unregister();
	tdma_devices_unregister();
	tdma_netlink_unregister();
	tdma_client_fs_unmount();
	tdma_pressure_unregister();
	tdma_pools_destroy();
	/* Last, because a pool's workers can log events until it is destroyed. */
	tdma_events_clear();
	tdma_cgroups_destroy();
}
module_exit(tdma_exit);

MODULE_DESCRIPTION("Pools of pinnable huge-page memory for accelerator hosts");
MODULE_LICENSE("GPL");
MODULE_VERSION(TDMA_VERSION);
