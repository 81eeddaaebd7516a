// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating, describing and destroying files. A file is in no page cache. resize.c changes
 * its size. In a contiguous pool it is one run, and move.c moves it when it cannot grow
 * where it is. In a scattered pool it is any granules, and never moves.
 *
 * A file that is mapped or exported neither moves nor shrinks, so no mapping is ever
 * revoked. The file counts its own mappings, because mapping_mapped() turns true only
 * after ->mmap() has returned, and under no lock that a move could hold.
 */
#include <linux/slab.h>

#include "core/file.h"
#include "core/granule.h"

/* Make an empty file for @inode. Its creator pays, or @payer if given, whoever grows it. */
struct tdma_file *tdma_file_create(struct tdma_pool *pool, const struct tdma_account *payer,
				   struct inode *inode, struct tdma_limit *limit, bool anonymous)
{
	struct tdma_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	int err;

	if (!file)
		return ERR_PTR(-ENOMEM);
	file->inode = inode;
	file->limit = limit;
	file->anonymous = anonymous;
	xa_init_flags(&file->slots, XA_FLAGS_ACCOUNT);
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
	tdma_file_set_headroom(file, 0);
	tdma_file_revoke(file, 0, file->run.count);
	tdma_granules_revoke_all(holder);
	tdma_holder_unregister(holder);
	mutex_unlock(&holder->pool->lock);

	tdma_limit_uncharge(file->limit, file->run.count);
	tdma_holder_destroy(holder);
	xa_destroy(&file->slots);
	mutex_destroy(&file->map_lock);
	kfree(file);
}

/* This waits for a move or a shrink to end. */
int tdma_file_add_mapping(struct tdma_file *file)
{
	if (mutex_lock_killable(&file->map_lock))
		return -EINTR;
	atomic_inc(&file->mappings);
	mutex_unlock(&file->map_lock);
	return 0;
}

void tdma_file_dup_mapping(struct tdma_file *file)
{
	atomic_inc(&file->mappings);
}

void tdma_file_drop_mapping(struct tdma_file *file)
{
	/* Whoever sees no mapping must see what was written through it. See tdma_file_held(). */
	smp_mb__before_atomic();
	atomic_dec(&file->mappings);
}

/* The slot of its granule @index, which it must have, and keep meanwhile. */
u32 tdma_file_slot(struct tdma_file *file, u32 index)
{
	if (tdma_pool_scattered(file->holder.pool))
		return xa_to_value(xa_load(&file->slots, index));
	return file->run.first + index;
}

/* Revoke its granules from @index up to @end, a run at a time. This breathes. */
void tdma_file_revoke(struct tdma_file *file, u32 index, u32 end)
{
	struct tdma_pool *pool = file->holder.pool;
	u32 runs = 0;

	while (index < end) {
		struct tdma_run run = { tdma_file_slot(file, index), 1 };

		while (++index < end && tdma_file_slot(file, index) == tdma_run_end(run))
			tdma_pool_breathe(pool, ++run.count, TDMA_READ_BATCH);
		tdma_run_revoke(&file->holder, run);
		tdma_pool_breathe(pool, ++runs, TDMA_FREE_BATCH);
	}
}

/*
 * Find the bytes at @pos, which lies in the file's granules. Returns how many of @length are in
 * one granule and come before any poisoned page, which it could be fatal to touch.
 */
size_t tdma_file_span(struct tdma_file *file, loff_t pos, size_t length, void **address)
{
	u32 slot = tdma_file_slot(file, pos >> TDMA_GRANULE_SHIFT);
	struct folio *folio = tdma_region_folio(&file->holder.pool->region, slot);
	size_t start = pos % TDMA_GRANULE_SIZE, at = start;
	size_t end = start + min_t(size_t, length, TDMA_GRANULE_SIZE - start);

	lockdep_assert_held(&file->inode->i_rwsem);
	VM_WARN_ON_ONCE(pos >= tdma_bytes(file->run.count));

	while (at < end && !PageHWPoison(folio_page(folio, at >> PAGE_SHIFT)))
		at = PAGE_ALIGN(at + 1);
	*address = folio_address(folio) + start;
	return min(at, end) - start;
}

/*
 * Make the @count slots behind the file its headroom, instead of what was. Headroom stays
 * free and uncharged, and is only a hint: so it does no harm if two files' overlap.
 * This breathes.
 */
void tdma_file_set_headroom(struct tdma_file *file, u32 count)
{
	struct tdma_pool *pool = file->holder.pool;
	struct tdma_run *headroom = &file->headroom;
	u32 slot;

	lockdep_assert_held(&pool->lock);

	for (slot = headroom->first; slot < tdma_run_end(*headroom); slot++) {
		tdma_pool_breathe(pool, slot - headroom->first, TDMA_READ_BATCH);
		if (pool->granules[slot].state == TDMA_GRANULE_FREE)
			tdma_buddy_give(&pool->preferred, slot, 1);
	}

	headroom->first = tdma_run_end(file->run);
	headroom->count = min(count, pool->nr_slots - headroom->first);
	if (headroom->count)
		tdma_buddy_take(&pool->preferred, headroom->first, headroom->count);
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
	};
}
