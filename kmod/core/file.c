// SPDX-License-Identifier: GPL-2.0-only
/* Creating, describing and destroying files. */
#include <linux/slab.h>

#include "compat.h"
#include "core/file.h"
#include "core/granule.h"

/* Make an empty file for @inode. @payer is charged for its granules, whoever grows it. */
struct tdma_file *tdma_file_create(struct tdma_pool *pool, kuid_t payer, struct inode *inode,
				   struct tdma_limit *limit, bool anonymous)
{
	struct tdma_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	int err;

	if (!file)
		return ERR_PTR(-ENOMEM);
	file->inode = inode;
	file->limit = limit;
	file->anonymous = anonymous;
	mutex_init(&file->map_lock);
	tdma_holder_init(&file->holder, TDMA_HOLDER_FILE, pool, inode->i_mapping, NULL);

	mutex_lock(&pool->lock);
	err = tdma_holder_register(&file->holder, payer);
	mutex_unlock(&pool->lock);
	if (err) {
		tdma_holder_destroy(&file->holder);
		kfree(file);
		return ERR_PTR(err);
	}
	return file;
}

/* The last name, descriptor and mapping have gone. Pins and exports may remain. */
void tdma_file_destroy(struct tdma_file *file)
{
	struct tdma_holder *holder = &file->holder;

	WARN_ON_ONCE(atomic_read(&file->mappings));

	mutex_lock(&holder->pool->lock);
	if (file->run.count)
		tdma_run_revoke(holder, file->run);
	tdma_granules_revoke_all(holder);
	tdma_holder_unregister(holder);
	mutex_unlock(&holder->pool->lock);

	tdma_limit_uncharge(file->limit, file->run.count);
	tdma_holder_destroy(holder);
	mutex_destroy(&file->map_lock);
	kfree(file);
}

void tdma_file_read_stats(const struct tdma_file *file, struct tdma_file_stats *stats)
{
	const u32 *count = file->holder.count;
	const struct inode *inode = file->inode;

	lockdep_assert_held(&file->holder.pool->lock);

	*stats = (struct tdma_file_stats){
		.size = i_size_read(inode),
		.used_bytes = tdma_bytes(count[TDMA_GRANULE_PENDING] + count[TDMA_GRANULE_OWNED]),
		.exported_bytes = tdma_bytes(count[TDMA_GRANULE_EXPORTED]),
		.quarantined_bytes = tdma_bytes(count[TDMA_GRANULE_QUARANTINED]),
		.dev = inode->i_sb->s_dev,
		.ino = inode->i_ino,
		.links = READ_ONCE(inode->i_nlink),
		.mappings = atomic_read(&file->mappings),
	};
}

/*
 * Write a path of the file, from the root of its filesystem, somewhere in @buffer. A deleted
 * file has the path by which it is still open. Returns NULL if there is none, or it is too long.
 *
 * This takes no reference to a dentry: putting the last would destroy the file, and so
 * need pool->lock.
 */
const char *tdma_file_path(const struct tdma_file *file, char *buffer, int size)
{
	struct dentry *alias, *best = NULL;
	const char *path = NULL;

	lockdep_assert_held(&file->holder.pool->lock);

	if (file->anonymous)
		return NULL;
	spin_lock(&file->inode->i_lock);
	for_each_alias(alias, file->inode) {
		best = alias;
		if (!d_unhashed(alias))
			break;
	}
	if (best)
		path = dentry_path_raw(best, buffer, size);
	spin_unlock(&file->inode->i_lock);
	return IS_ERR(path) ? NULL : path;
}
