// SPDX-License-Identifier: GPL-2.0-only
/*
 * Changing a file's size. Growing has three steps: reserve the granules, zero or write the
 * new bytes, and set the size. Only the first can fail. A fault reads no more than the
 * size and where a granule lies, so it needs no lock, and sees the new bytes complete.
 */
#include <linux/highmem.h>
#include <linux/ktime.h>

#include "core/alloc.h"
#include "core/granule.h"
#include "core/move.h"
#include "core/resize.h"

static void tdma_file_update_blocks(struct tdma_file *file)
{
	spin_lock(&file->inode->i_lock);
	inode_set_bytes(file->inode, tdma_bytes(file->run.count));
	spin_unlock(&file->inode->i_lock);
}

/* Note where the next granules lie. What is noted beyond the file's count is never read. */
static int tdma_file_note_run(struct tdma_file *file, struct tdma_run run)
{
	int err = 0;
	u32 i;

	if (!tdma_pool_scattered(file->holder.pool)) {
		if (!file->run.count)
			file->run.first = run.first;
		return 0;
	}
	for (i = 0; i < run.count && !err; i++)
		err = xa_err(xa_store(&file->slots, file->run.count + i, xa_mk_value(run.first + i),
				      GFP_KERNEL_ACCOUNT));
	return err;
}

/* Append the run that @request finds. In a contiguous pool, that must be right behind the file. */
static int tdma_file_append_run(struct tdma_file *file, const struct tdma_request *request)
{
	struct tdma_run run;
	int err = tdma_alloc_prepare(&file->holder, request, &run);

	if (err)
		return err;
	err = tdma_file_note_run(file, run);
	if (err) {
		tdma_alloc_abort(&file->holder, run);
		return err;
	}
	tdma_alloc_commit(&file->holder, run, file->run.count);
	file->run.count += run.count;
	return 0;
}

/*
 * Give a file the granules of @request, all or none. It is empty, or in a scattered pool.
 * This fails as tdma_alloc_prepare() does.
 */
int tdma_file_fill(struct tdma_file *file, const struct tdma_request *request)
{
	struct tdma_request rest = *request;
	u32 had = file->run.count;
	int err = tdma_limit_charge(file->limit, request->count);

	if (err)
		return err;
	rest.in_pieces = tdma_pool_scattered(file->holder.pool);
	while (rest.count && !err) {
		err = tdma_file_append_run(file, &rest);
		rest.count = request->count - (file->run.count - had);
	}
	if (err) {
		tdma_limit_uncharge(file->limit, rest.count);
		tdma_file_trim(file, had);
	}
	tdma_file_update_blocks(file);
	return err;
}

static int tdma_file_grow_in_place(struct tdma_file *file, u32 count, bool reclaim)
{
	struct tdma_request request = {
		.count = count - file->run.count,
		.align = 1,
		.first = tdma_run_end(file->run),
		.fixed = true,
		.free_only = !reclaim,
		.quiet = true,
	};

	if (count > file->holder.pool->nr_slots - file->run.first)
		return -EBUSY;
	return tdma_file_append_run(file, &request);
}

/* Report why the file cannot have @count granules, as a client's request would have it. */
static int tdma_file_report_failure(struct tdma_file *file, u64 count, bool immovable)
{
	struct tdma_request request = { .count = count - file->run.count, .align = 1 };
	struct tdma_pool *pool = file->holder.pool;
	struct tdma_run place;
	int err;

	mutex_lock(&pool->lock);
	if (count > pool->capacity) {
		err = -ENOMEM;
	} else if (!tdma_account_has_room(file->holder.account, request.count, 0)) {
		err = -EDQUOT;
	} else if (immovable && tdma_file_find_place(file, count, true, &place)) {
		request.first = tdma_run_end(file->run);
		request.fixed = true;
		err = -EBUSY;
	} else if (request.count > pool->count[TDMA_GRANULE_FREE]) {
		err = -ENOMEM;
	} else {
		request.count = count;
		err = -ENOSPC;
	}
	tdma_alloc_report_failure(&file->holder, &request, err, ktime_get());
	mutex_unlock(&pool->lock);
	return err;
}

/* As for a client, idle granules are reclaimed only if the free ones will not do. */
static int tdma_file_grow_or_move(struct tdma_file *file, u64 count)
{
	int reclaim, err = -ENOMEM;

	for (reclaim = 0; reclaim <= 1 && count <= file->holder.pool->capacity; reclaim++) {
		err = tdma_file_grow_in_place(file, count, reclaim);
		if (err == -EBUSY)
			err = tdma_file_move(file, count, reclaim);
		if (!err || err == -EINTR || err == -EIO)
			return err;
	}
	return tdma_file_report_failure(file, count, err == -EBUSY);
}

static int tdma_file_grow(struct tdma_file *file, u64 count)
{
	u64 more = count - file->run.count;
	int err = tdma_limit_charge(file->limit, more);

	if (err)
		return err;
	err = tdma_file_grow_or_move(file, count);
	if (err)
		tdma_limit_uncharge(file->limit, more);
	tdma_file_update_blocks(file);
	return err;
}

/*
 * Get the granules for @size bytes, and leave the size as it is. Fails with -ENOSPC if the
 * pool or the mount has no room, -EDQUOT, -EPERM if the size is fixed, or as a move does.
 */
int tdma_file_reserve(struct tdma_file *file, loff_t size)
{
	u64 count = tdma_granules_for(size);
	struct tdma_request request = { .count = count - file->run.count, .align = 1 };
	int err;

	lockdep_assert_held_write(&file->inode->i_rwsem);

	if (file->anonymous && size > i_size_read(file->inode))
		return -EPERM;
	if (count <= file->run.count)
		return 0;
	if (file->run.count && !tdma_pool_scattered(file->holder.pool))
		err = tdma_file_grow(file, count);
	else
		err = tdma_file_fill(file, &request);
	return err == -ENOMEM ? -ENOSPC : err;
}

/*
 * Free the granules after the first @count, but none that the size needs. Nothing maps or
 * exports the others, so this is safe even while the file is held.
 */
void tdma_file_trim(struct tdma_file *file, u32 count)
{
	struct tdma_pool *pool = file->holder.pool;
	u32 had = file->run.count;

	lockdep_assert_held_write(&file->inode->i_rwsem);

	count = max_t(u64, count, tdma_granules_for(i_size_read(file->inode)));
	if (count >= had)
		return;
	file->run.count = count;

	mutex_lock(&pool->lock);
	tdma_file_set_headroom(file, 0);
	tdma_file_revoke(file, count, had);
	tdma_holder_assert_valid(&file->holder);
	mutex_unlock(&pool->lock);

	tdma_limit_uncharge(file->limit, had - count);
	tdma_file_update_blocks(file);
}

/*
 * Zero from the file's end up to @end, since a mapping or a device can write beyond the end.
 * They reach only the granule that it cuts, so this stops there.
 */
void tdma_file_zero_tail(struct tdma_file *file, loff_t end)
{
	loff_t pos = i_size_read(file->inode);

	end = min_t(u64, end, tdma_bytes(tdma_granules_for(pos)));
	while (pos < end) {
		void *address;
		size_t length = tdma_file_span(file, pos, end - pos, &address);

		memset(address, 0, length);
		flush_dcache_folio(virt_to_folio(address));
		/* Whatever ended the span early is a poisoned page. */
		pos = round_up(pos + length + 1, PAGE_SIZE);
	}
}

/* The granules for @size must be reserved. */
void tdma_file_set_size(struct tdma_file *file, loff_t size)
{
	lockdep_assert_held_write(&file->inode->i_rwsem);
	VM_WARN_ON_ONCE(size > tdma_bytes(file->run.count));

	/* A fault that sees this size must see the run and the bytes: see tdma_file_fault(). */
	smp_wmb();
	i_size_write(file->inode, size);
}

static int tdma_file_shrink(struct tdma_file *file, loff_t size)
{
	int err = 0;

	if (file->anonymous)
		return -EPERM;
	if (mutex_lock_killable(&file->map_lock))
		return -EINTR;
	if (tdma_file_held(file)) {
		err = -EBUSY;
	} else {
		tdma_file_set_size(file, size);
		/* A later mapping or export shows more of the last granule than the size. */
		tdma_file_zero_tail(file, MAX_LFS_FILESIZE);
	}
	mutex_unlock(&file->map_lock);
	return err;
}

/* As on tmpfs, a file that does not grow loses the granules reserved beyond its size. */
int tdma_file_resize(struct tdma_file *file, loff_t size)
{
	loff_t old_size = i_size_read(file->inode);
	int err;

	if (size <= old_size) {
		err = size < old_size ? tdma_file_shrink(file, size) : 0;
		if (!err)
			tdma_file_trim(file, 0);
		return err;
	}

	err = tdma_file_reserve(file, size);
	if (err)
		return err;
	tdma_file_zero_tail(file, size);
	tdma_file_set_size(file, size);
	return 0;
}
