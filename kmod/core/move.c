// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moving a file that cannot grow where it is. Its new place may overlap the old one, so
 * one file can fill a pool, and only the difference counts against a quota.
 *
 * A file that has moved gets as much headroom as it has granules. Unless memory is short,
 * it has therefore doubled before it moves again, and appending takes linear time.
 */
#include <linux/highmem.h>

#include "core/alloc.h"
#include "core/granule.h"
#include "core/move.h"
#include "core/quarantine.h"
#include "core/quota_reclaim.h"
#include "core/reclaim.h"

/* A file is small if the longest free run is this many times as long. */
#define TDMA_SMALL_FILE_RATIO	64

/* A place is found under the pool's lock but taken later, when another request may have it. */
#define TDMA_MOVE_ATTEMPTS	16

/* Whether it is mapped or exported. Neither can begin while the caller holds its locks. */
bool tdma_file_held(struct tdma_file *file)
{
	struct tdma_pool *pool = file->holder.pool;
	bool exported = false;
	u32 i;

	lockdep_assert_held_write(&file->inode->i_rwsem);
	lockdep_assert_held(&file->map_lock);

	/* Pairs with the barrier in tdma_file_drop_mapping(). */
	if (atomic_read_acquire(&file->mappings))
		return true;

	mutex_lock(&pool->lock);
	for (i = 0; i < file->run.count && pool->nr_exports && !exported; i++) {
		tdma_pool_breathe(pool, i, TDMA_READ_BATCH);
		exported = pool->granules[tdma_file_slot(file, i)].exports;
	}
	mutex_unlock(&pool->lock);
	return exported;
}

/* A pin can outlive its mapping. Count any reference: direct I/O may take a plain one. */
static bool tdma_file_pinned(const struct tdma_file *file)
{
	u32 slot;

	for (slot = file->run.first; slot < tdma_run_end(file->run); slot++)
		if (folio_ref_count(tdma_region_folio(&file->holder.pool->region, slot)) != 1)
			return true;
	/* The last user wrote before its folio_put(). Order the copy after both. */
	smp_mb();
	return false;
}

static bool tdma_file_poisoned(const struct tdma_file *file)
{
	u32 slot;

	for (slot = file->run.first; slot < tdma_run_end(file->run); slot++) {
		if (tdma_region_poisoned(&file->holder.pool->region, slot))
			return true;
		cond_resched();
	}
	return false;
}

/* The longest run of granules that are the file's own, free or, with @reclaim, idle. */
static struct tdma_run tdma_longest_gap(const struct tdma_file *file, bool reclaim)
{
	struct tdma_pool *pool = file->holder.pool;
	struct tdma_run longest = {}, gap = {};
	u32 slot;

	for (slot = 0; slot < pool->end; slot++) {
		tdma_pool_breathe(pool, slot, TDMA_READ_BATCH);
		if ((slot >= file->run.first && slot < tdma_run_end(file->run)) ||
		    pool->granules[slot].state == TDMA_GRANULE_FREE ||
		    (reclaim && tdma_available_or_reclaimable(pool, slot)))
			gap.count++;
		else
			gap = (struct tdma_run){ slot + 1, 0 };
		if (gap.count > longest.count)
			longest = gap;
	}
	return longest;
}

/* How much of the gap that starts at @first would be of use to a file that ends there. */
static u32 tdma_wanted_by_neighbour(const struct tdma_pool *pool, u32 first)
{
	const struct tdma_granule *before;
	const struct tdma_file *neighbour;

	if (!first)
		return 0;
	before = &pool->granules[first - 1];
	if (!tdma_granule_in_file(before))
		return 0;
	neighbour = tdma_file_of(before->holder);
	if (neighbour->anonymous)
		return 0;
	if (inode_is_open_for_write(neighbour->inode))
		return U32_MAX;
	return max(tdma_run_end(neighbour->headroom), first) - first;
}

/*
 * Choose where the file should lie with @count granules. A small file takes the usual
 * place for twice its size. A large one takes the longest gap, but leaves up to half of the
 * spare room to a growing file before it. So two files can share a pool to its end.
 */
bool tdma_file_find_place(const struct tdma_file *file, u32 count, bool reclaim,
			  struct tdma_run *place)
{
	const struct tdma_pool *pool = file->holder.pool;
	struct tdma_run gap;

	lockdep_assert_held(&pool->lock);

	place->count = count;
	if (count <= tdma_buddy_longest(&pool->preferred) / TDMA_SMALL_FILE_RATIO)
		return tdma_buddy_find(&pool->preferred, 2 * count, 1, &place->first);

	gap = tdma_longest_gap(file, reclaim);
	if (gap.count < count)
		return false;
	place->first = gap.first + min(tdma_wanted_by_neighbour(pool, gap.first),
				       (gap.count - count) / 2);
	return true;
}

/* A run in three parts, any of which may be empty: before, within and after another run. */
struct tdma_parts {
	struct tdma_run before;
	struct tdma_run within;
	struct tdma_run after;
};

static struct tdma_parts tdma_run_divide(struct tdma_run run, struct tdma_run other)
{
	u32 end = tdma_run_end(run);
	u32 low = clamp(other.first, run.first, end);
	u32 high = clamp(tdma_run_end(other), run.first, end);

	return (struct tdma_parts){
		.before = { run.first, low - run.first },
		.within = { low, high - low },
		.after = { high, end - high },
	};
}

static int tdma_prepare_part(struct tdma_file *file, struct tdma_run part, u32 credit, bool reclaim)
{
	struct tdma_request request = {
		.count = part.count,
		.align = 1,
		.first = part.first,
		.credit = credit,
		.fixed = true,
		.free_only = !reclaim,
		.quiet = true,
	};

	return part.count ? tdma_alloc_prepare(&file->holder, &request, &part) : 0;
}

/* Make pending what the file does not yet own of @place. */
static int tdma_prepare_place(struct tdma_file *file, struct tdma_run place, bool reclaim)
{
	struct tdma_parts new = tdma_run_divide(place, file->run);
	u32 credit = file->run.count - new.within.count;
	int err = tdma_prepare_part(file, new.before, credit, reclaim);

	if (err)
		return err;
	err = tdma_prepare_part(file, new.after, credit, reclaim);
	if (err)
		tdma_alloc_abort(&file->holder, new.before);
	return err;
}

/* Copy the granules that have data, and zero those that the file keeps beyond them. */
static void tdma_copy_to_place(const struct tdma_file *file, struct tdma_run place)
{
	const struct tdma_region *region = &file->holder.pool->region;
	struct tdma_run kept = tdma_run_divide(place, file->run).within;
	u32 filled = tdma_granules_for(i_size_read(file->inode));
	u32 i, slot;

	for (i = 0; i < filled; i++) {
		/* As in memmove(), the direction depends on the overlap. */
		u32 index = place.first < file->run.first ? i : filled - 1 - i;
		struct folio *from = tdma_region_folio(region, file->run.first + index);
		struct folio *to = tdma_region_folio(region, place.first + index);

		if (to != from)
			memcpy(folio_address(to), folio_address(from), TDMA_GRANULE_SIZE);
		flush_dcache_folio(to);
		cond_resched();
	}
	for (slot = max(kept.first, place.first + filled); slot < tdma_run_end(kept); slot++) {
		folio_zero_range(tdma_region_folio(region, slot), 0, TDMA_GRANULE_SIZE);
		cond_resched();
	}
}

static void tdma_commit_place(struct tdma_file *file, struct tdma_run place)
{
	struct tdma_parts new = tdma_run_divide(place, file->run);
	struct tdma_parts old = tdma_run_divide(file->run, place);
	struct tdma_holder *holder = &file->holder;

	mutex_lock(&holder->pool->lock);
	if (old.before.count)
		tdma_run_revoke(holder, old.before);
	if (old.after.count)
		tdma_run_revoke(holder, old.after);
	if (new.before.count)
		tdma_run_grant(holder, new.before, 0);
	tdma_run_reindex(holder, new.within, new.before.count);
	if (new.after.count)
		tdma_run_grant(holder, new.after, new.after.first - place.first);
	file->run = place;
	tdma_file_set_headroom(file, place.count);
	holder->pool->allocations++;
	tdma_holder_assert_valid(holder);
	mutex_unlock(&holder->pool->lock);
}

static int tdma_take_place(struct tdma_file *file, u32 count, bool reclaim, struct tdma_run *place)
{
	struct tdma_pool *pool = file->holder.pool;
	int attempt;

	for (attempt = 0; attempt < TDMA_MOVE_ATTEMPTS; attempt++) {
		int err = 0;

		mutex_lock(&pool->lock);
		if (reclaim) {
			tdma_quarantine_free_unpinned(pool);
			tdma_quota_reclaim(file->holder.account, count, file->run.count);
		}
		if (!tdma_account_has_room(file->holder.account, count, file->run.count))
			err = -EDQUOT;
		else if (!tdma_file_find_place(file, count, reclaim, place))
			err = -ENOSPC;
		mutex_unlock(&pool->lock);
		if (err)
			return err;

		err = tdma_prepare_place(file, *place, reclaim);
		if (err != -EBUSY)
			return err;
	}
	return -ENOSPC;
}

/*
 * Move the file to a place of @count granules, which is more than it has. With @reclaim,
 * idle granules may be taken. Fails with -EBUSY if it is mapped, exported or pinned, and
 * with -EIO if it has a poisoned page. A failure is not reported, and changes no byte.
 */
int tdma_file_move(struct tdma_file *file, u32 count, bool reclaim)
{
	struct tdma_run place;
	int err;

	if (mutex_lock_killable(&file->map_lock))
		return -EINTR;
	if (tdma_file_held(file) || tdma_file_pinned(file))
		err = -EBUSY;
	else if (tdma_file_poisoned(file))
		err = -EIO;
	else
		err = tdma_take_place(file, count, reclaim, &place);
	if (!err) {
		tdma_copy_to_place(file, place);
		tdma_commit_place(file, place);
	}
	mutex_unlock(&file->map_lock);
	return err;
}
