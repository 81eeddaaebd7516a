// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating and destroying clients. All opens of a device share its inode, so each
 * client gets another from a pseudo filesystem, and with it an address space of its own.
 */
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/pseudo_fs.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/client.h"
#include "core/granule.h"

#define TDMA_FS_MAGIC	0x74646d61	/* "tdma" */

static struct vfsmount *tdma_mount;

static int tdma_fs_init_context(struct fs_context *context)
{
	return init_pseudo(context, TDMA_FS_MAGIC) ? 0 : -ENOMEM;
}

/* It has no .owner, because the module's own mount would then keep the module loaded. */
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

/* In bytes: a bit for each granule of the window, rounded up to whole pages. */
size_t tdma_client_idle_bitmap_size(const struct tdma_pool *pool)
{
	u64 granules = tdma_pool_window_size(pool) >> TDMA_GRANULE_SHIFT;

	return PAGE_ALIGN(BITS_TO_LONGS(granules) * sizeof(long));
}

struct tdma_client *tdma_client_create(struct tdma_pool *pool)
{
	struct tdma_client *client;
	unsigned long *idle_bitmap, *owned;
	int err = -ENOMEM;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return ERR_PTR(err);

	idle_bitmap = __vmalloc(tdma_client_idle_bitmap_size(pool),
				GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	owned = kvcalloc(BITS_TO_LONGS(pool->nr_slots), sizeof(*owned), GFP_KERNEL_ACCOUNT);
	if (!idle_bitmap || !owned)
		goto free_bitmaps;

	client->inode = alloc_anon_inode(tdma_mount->mnt_sb);
	if (IS_ERR(client->inode)) {
		err = PTR_ERR(client->inode);
		goto free_bitmaps;
	}
	client->inode->i_mapping->a_ops = &tdma_aops;
	/* A fault maps a folio with one PMD only if it lies within the file. */
	i_size_write(client->inode, tdma_pool_window_size(pool));

	tdma_holder_init(&client->holder, TDMA_HOLDER_CLIENT, pool, client->inode->i_mapping,
			 idle_bitmap);
	client->holder.owned = owned;
	mutex_lock(&pool->lock);
	err = tdma_holder_register(&client->holder, NULL);
	mutex_unlock(&pool->lock);
	if (err)
		goto destroy_holder;
	return client;

destroy_holder:
	tdma_holder_destroy(&client->holder);
	iput(client->inode);
free_bitmaps:
	kvfree(owned);
	vfree(idle_bitmap);
	kfree(client);
	return ERR_PTR(err);
}

void tdma_client_destroy(struct tdma_client *client)
{
	struct tdma_holder *holder = &client->holder;

	mutex_lock(&holder->pool->lock);
	tdma_granules_revoke_all(holder);
	tdma_holder_unregister(holder);
	mutex_unlock(&holder->pool->lock);

	iput(client->inode);
	kvfree(holder->owned);
	vfree(holder->idle_bitmap);
	tdma_holder_destroy(holder);
	kfree(client);
}

void tdma_client_read_stats(const struct tdma_client *client, struct tdma_client_stats *stats)
{
	const struct tdma_holder *holder = &client->holder;
	const u32 *count = holder->count;

	*stats = (struct tdma_client_stats){
		.used_bytes = tdma_bytes(count[TDMA_GRANULE_PENDING] + count[TDMA_GRANULE_OWNED]),
		.idle_bytes = tdma_bytes(tdma_holder_count_idle(holder)),
		.exported_bytes = tdma_bytes(count[TDMA_GRANULE_EXPORTED]),
		.quarantined_bytes = tdma_bytes(count[TDMA_GRANULE_QUARANTINED]),
	};
}
