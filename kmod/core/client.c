// SPDX-License-Identifier: GPL-2.0-only
/* Making and destroying clients, and the pseudo filesystem that their inodes are in. */
#include <linux/cred.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/pseudo_fs.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/account.h"
#include "core/client.h"
#include "core/reclaim.h"
#include "core/pool.h"

#define TDMA_FS_MAGIC	0x74646d61	/* "tdma" */

static struct vfsmount *tdma_mount;

static int tdma_fs_init_context(struct fs_context *context)
{
	return init_pseudo(context, TDMA_FS_MAGIC) ? 0 : -ENOMEM;
}

/* No owner, or the module's own mount would keep it loaded. */
static struct file_system_type tdma_fs_type = {
	.name = KBUILD_MODNAME,
	.init_fs_context = tdma_fs_init_context,
	.kill_sb = kill_anon_super,
};

static const struct address_space_operations tdma_aops = {
	.dirty_folio = noop_dirty_folio,
};

int tdma_client_fs_mount(void)
{
	tdma_mount = kern_mount(&tdma_fs_type);
	return PTR_ERR_OR_ZERO(tdma_mount);
}

void tdma_client_fs_unmount(void)
{
	kern_unmount(tdma_mount);
}

static int tdma_client_publish(struct tdma_client *client)
{
	struct tdma_pool *pool = client->pool;

	lockdep_assert_held(&pool->lock);

	client->account = tdma_account_join(pool, current_euid());
	if (!client->account)
		return -ENOMEM;
	if (xa_alloc_cyclic(&pool->clients, &client->id, client, xa_limit_31b,
			    &pool->next_client_id, GFP_KERNEL) < 0) {
		tdma_account_leave(client->account);
		return -ENOMEM;
	}
	pool->nr_clients++;
	return 0;
}

struct tdma_client *tdma_client_create(struct tdma_pool *pool)
{
	struct tdma_client *client;
	int err = -ENOMEM;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return ERR_PTR(err);
	client->pool = pool;
	client->pid = get_pid(task_tgid(current));
	get_task_comm(client->comm, current->group_leader);

	client->idle = __vmalloc(tdma_idle_bitmap_size(pool), GFP_KERNEL_ACCOUNT | __GFP_ZERO |
				 __GFP_NOWARN);
	if (!client->idle)
		goto free_client;

	client->inode = alloc_anon_inode(tdma_mount->mnt_sb);
	if (IS_ERR(client->inode)) {
		err = PTR_ERR(client->inode);
		goto free_bitmap;
	}
	client->inode->i_mapping->a_ops = &tdma_aops;
	/* A fault maps a folio with one PMD only if it lies within the file. */
	i_size_write(client->inode, tdma_bytes(pool->region.granules));

	mutex_lock(&pool->lock);
	err = tdma_client_publish(client);
	mutex_unlock(&pool->lock);
	if (err)
		goto put_inode;
	return client;

put_inode:
	iput(client->inode);
free_bitmap:
	vfree(client->idle);
free_client:
	put_pid(client->pid);
	kfree(client);
	return ERR_PTR(err);
}

void tdma_client_destroy(struct tdma_client *client)
{
	struct tdma_pool *pool = client->pool;

	mutex_lock(&pool->lock);
	tdma_granules_disown(client);
	xa_erase(&pool->clients, client->id);
	pool->nr_clients--;
	tdma_account_leave(client->account);
	mutex_unlock(&pool->lock);

	iput(client->inode);
	vfree(client->idle);
	put_pid(client->pid);
	kfree(client);
}

void tdma_client_read_stats(const struct tdma_client *client, struct tdma_client_stats *stats)
{
	const struct tdma_pool *pool = client->pool;
	const u32 *count = client->count;
	u32 idle = 0, i;

	lockdep_assert_held(&pool->lock);

	for_each_set_bit(i, client->idle, pool->region.granules)
		idle += pool->granules[i].client == client && tdma_idle_marked(pool, i);
	*stats = (struct tdma_client_stats){
		.used_bytes = tdma_bytes(count[TDMA_GRANULE_PROMISED] + count[TDMA_GRANULE_OWNED]),
		.idle_bytes = tdma_bytes(idle),
		.exported_bytes = tdma_bytes(count[TDMA_GRANULE_EXPORTED]),
		.quarantined_bytes = tdma_bytes(count[TDMA_GRANULE_QUARANTINED]),
	};
}
