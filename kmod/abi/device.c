// SPDX-License-Identifier: GPL-2.0-only
/* The character devices: one for each pool, whose id is its minor number. */
#include <linux/cdev.h>
#include <linux/device.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>

#include "abi/device.h"
#include "abi/ioctl.h"
#include "abi/sysfs.h"
#include "abi/window.h"
#include "compat.h"
#include "core/client.h"
#include "core/reclaim.h"
#include "core/pool.h"
#include "mem/params.h"

static struct cdev tdma_cdev;
static dev_t tdma_first_devt;

static int tdma_open(struct inode *inode, struct file *file)
{
	struct tdma_pool *pool = tdma_pool_by_id(iminor(inode));
	struct tdma_client *client;

	if (!pool)
		return -ENXIO;
	client = tdma_client_create(pool);
	if (IS_ERR(client))
		return PTR_ERR(client);
	file->private_data = client;
	file->f_mapping = client->inode->i_mapping;
	return nonseekable_open(inode, file);
}

static int tdma_release(struct inode *inode, struct file *file)
{
	tdma_client_destroy(file->private_data);
	return 0;
}

static int tdma_mmap(struct file *file, struct vm_area_struct *vma)
{
	/* A private copy of a page would be neither contiguous nor the device's. */
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	if (vma->vm_pgoff == TDMA_IDLE_OFFSET >> PAGE_SHIFT)
		return tdma_idle_mmap(file->private_data, vma);
	return tdma_window_mmap(file->private_data, vma);
}

static void tdma_show_fdinfo(struct seq_file *out, struct file *file)
{
	struct tdma_client *client = file->private_data;
	struct tdma_client_stats stats;

	mutex_lock(&client->pool->lock);
	tdma_client_read_stats(client, &stats);
	mutex_unlock(&client->pool->lock);

	seq_printf(out, "tdma-pool:\t%u\n", client->pool->id);
	seq_printf(out, "tdma-client:\t%u\n", client->id);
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
	.get_unmapped_area = thp_get_unmapped_area,
	.fsync = noop_fsync,	/* or msync() fails */
	.show_fdinfo = tdma_show_fdinfo,
};

/* The group is for udev to set: the kernel does not know its number. */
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

static int tdma_add_nodes(void)
{
	struct tdma_pool *pool;
	unsigned int id;
	int err = 0;

	for (id = 0; !err && (pool = tdma_pool_by_id(id)); id++)
		err = PTR_ERR_OR_ZERO(device_create(&tdma_class, NULL, tdma_first_devt + id, pool,
						    "tdma%u", id));
	return err;
}

/* Those that were never added are passed over. */
static void tdma_remove_nodes(void)
{
	unsigned int id;

	for (id = 0; tdma_pool_by_id(id); id++)
		device_destroy(&tdma_class, tdma_first_devt + id);
}

int tdma_devices_register(void)
{
	struct tdma_pool *pool;
	unsigned int id;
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

	/* One cdev for all, and last: a load that fails could not take an open file back. */
	cdev_init(&tdma_cdev, &tdma_fops);
	tdma_cdev.owner = THIS_MODULE;
	err = cdev_add(&tdma_cdev, tdma_first_devt, TDMA_MAX_POOLS);
	if (err)
		goto remove_nodes;

	for (id = 0; (pool = tdma_pool_by_id(id)); id++)
		pr_info("pool %u: %lluM on node %d is /dev/tdma%u\n", id,
			tdma_bytes(pool->region.granules) / SZ_1M, pool->region.node, id);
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
