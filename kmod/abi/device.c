// SPDX-License-Identifier: GPL-2.0-only
/*
 * The character devices: /dev/tdmaN is the pool with id N, which is also its minor
 * number.
 *
 * abi/ is all that userspace sees. It checks input and privilege, converts between
 * bytes and granules, and leaves the decisions to core/. Opening a device creates a
 * client. Through that file, a process allocates granules (ioctl.c), maps them into
 * its window (window.c) and exports them to drivers (dmabuf.c). Files are the other
 * way to hold memory: mount.c is the top of tdmafs, and anon.c makes anonymous ones.
 * Monitoring needs neither: sysfs.c shows a pool's counters, and netlink.c its holders
 * and events. admin.c has the netlink commands that create, resize and destroy pools.
 */
#include <linux/cdev.h>
#include <linux/device.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "abi/device.h"
#include "abi/fault.h"
#include "abi/ioctl.h"
#include "abi/sysfs.h"
#include "abi/window.h"
#include "compat.h"
#include "core/client.h"
#include "core/pool_list.h"

static struct cdev tdma_cdev;
static dev_t tdma_first_devt;

static int tdma_open(struct inode *inode, struct file *file)
{
	struct tdma_pool *pool = tdma_pools_get_by_id(iminor(inode));
	struct tdma_client *client;

	if (!pool)
		return -ENXIO;
	client = tdma_client_create(pool);
	tdma_pool_put(pool);
	if (IS_ERR(client))
		return PTR_ERR(client);
	file->private_data = client;
	file->f_mapping = client->holder.mapping;
	return nonseekable_open(inode, file);
}

static int tdma_release(struct inode *inode, struct file *file)
{
	tdma_client_destroy(file->private_data);
	return 0;
}

static int tdma_mmap(struct file *file, struct vm_area_struct *vma)
{
	/* A private copy of a page would not be contiguous, and a device would not see it. */
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	if (vma->vm_pgoff == TDMA_IDLE_OFFSET >> PAGE_SHIFT)
		return tdma_idle_bitmap_mmap(file->private_data, vma);
	return tdma_window_mmap(file->private_data, vma);
}

static void tdma_show_fdinfo(struct seq_file *out, struct file *file)
{
	struct tdma_client *client = file->private_data;
	struct tdma_pool *pool = client->holder.pool;
	struct tdma_client_stats stats;

	mutex_lock(&pool->lock);
	tdma_client_read_stats(client, &stats);
	mutex_unlock(&pool->lock);

	seq_printf(out, "tdma-pool:\t%u\n", pool->id);
	seq_printf(out, "tdma-client:\t%u\n", client->holder.id);
	seq_printf(out, "tdma-used-bytes:\t%llu\n", stats.used_bytes);
	seq_printf(out, "tdma-idle-bytes:\t%llu\n", stats.idle_bytes);
	seq_printf(out, "tdma-exported-bytes:\t%llu\n", stats.exported_bytes);
	seq_printf(out, "tdma-quarantined-bytes:\t%llu\n", stats.quarantined_bytes);
}

static const struct file_operations tdma_fops = {
	.owner = THIS_MODULE,
	.open = tdma_open,
	.release = tdma_release,
	.unlocked_ioctl = tdma_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = tdma_mmap,
	.get_unmapped_area = tdma_get_unmapped_area,
	.fsync = noop_fsync,	/* without this, msync() fails */
	.show_fdinfo = tdma_show_fdinfo,
};

/* udev sets the node's group, because the kernel does not know that group's gid. */
static char *tdma_devnode(TDMA_DEVNODE_CONST struct device *dev, umode_t *mode)
{
	if (mode)
		*mode = 0660;
	return NULL;
}

static struct class tdma_class = {
	.name = KBUILD_MODNAME,
	.devnode = tdma_devnode,
	.dev_groups = tdma_sysfs_groups,
};

/*
 * A device has no reference to its pool, so it must be removed before the pool is
 * destroyed. Removing it waits for those who read or write its sysfs files.
 */
int tdma_device_add(struct tdma_pool *pool)
{
	return PTR_ERR_OR_ZERO(device_create(&tdma_class, NULL, tdma_first_devt + pool->id, pool,
					     "tdma%u", pool->id));
}

void tdma_device_announce(const struct tdma_pool *pool)
{
	pr_info("pool %u: %lluM on node %d is /dev/tdma%u\n", pool->id, tdma_mib(pool->size),
		pool->region.node, pool->id);
}

/* This ignores a device that was never added. */
void tdma_device_remove(const struct tdma_pool *pool)
{
	device_destroy(&tdma_class, tdma_first_devt + pool->id);
}

static int tdma_add_nodes(void)
{
	struct tdma_pool *pool = NULL;
	int err = 0;

	while ((pool = tdma_pools_put_and_get_next(pool)))
		err = err ?: tdma_device_add(pool);
	return err;
}

static void tdma_remove_nodes(void)
{
	struct tdma_pool *pool = NULL;

	while ((pool = tdma_pools_put_and_get_next(pool)))
		tdma_device_remove(pool);
}

int tdma_devices_register(void)
{
	struct tdma_pool *pool = NULL;
	int err;

	err = alloc_chrdev_region(&tdma_first_devt, 0, TDMA_MAX_POOLS, KBUILD_MODNAME);
	if (err)
		return err;
	err = class_register(&tdma_class);
	if (err)
		goto unregister_region;
	err = tdma_add_nodes();
	if (err)
		goto remove_nodes;

	/* One cdev serves all pools. Add it last: once a file is open, the load must not fail. */
	cdev_init(&tdma_cdev, &tdma_fops);
	tdma_cdev.owner = THIS_MODULE;
	err = cdev_add(&tdma_cdev, tdma_first_devt, TDMA_MAX_POOLS);
	if (err)
		goto remove_nodes;

	while ((pool = tdma_pools_put_and_get_next(pool)))
		tdma_device_announce(pool);
	return 0;

remove_nodes:
	tdma_remove_nodes();
	class_unregister(&tdma_class);
unregister_region:
	unregister_chrdev_region(tdma_first_devt, TDMA_MAX_POOLS);
	return err;
}

void tdma_devices_unregister(void)
{
	cdev_del(&tdma_cdev);
	tdma_remove_nodes();
	class_unregister(&tdma_class);
	unregister_chrdev_region(tdma_first_devt, TDMA_MAX_POOLS);
}
