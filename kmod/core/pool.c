// SPDX-License-Identifier: GPL-2.0-only
/* A pool's state and statistics. pool.h defines the terms. */
#include <linux/bitmap.h>
#include <linux/delay.h>
#include <linux/slab.h>

#include "core/pool.h"
#include "mem/reserve.h"

/* The bitmaps share one allocation, which starts with @present. */
#define TDMA_POOL_BITMAPS	4

static bool tdma_pool_alloc_tables(struct tdma_pool *pool)
{
	size_t nodes = tdma_buddy_nodes_needed(pool->nr_slots) * sizeof(struct tdma_buddy_node);
	size_t table = pool->nr_slots * sizeof(*pool->granules);
	size_t words = BITS_TO_LONGS(pool->nr_slots);

	/* With a large max= they have many megabytes, and vmalloc() would wake the OOM killer. */
	if (PFN_UP(table + 2 * nodes) > si_mem_available())
		return false;
	pool->granules = kvzalloc(table, GFP_KERNEL);
	pool->buddy.nodes = kvmalloc(nodes, GFP_KERNEL);
	pool->preferred.nodes = kvmalloc(nodes, GFP_KERNEL);
	pool->present = kvcalloc(TDMA_POOL_BITMAPS * words, sizeof(long), GFP_KERNEL);
	if (!pool->granules || !pool->buddy.nodes || !pool->preferred.nodes || !pool->present)
		return false;
	pool->quarantined = pool->present + words;
	pool->dirty = pool->quarantined + words;
	pool->zeroing = pool->dirty + words;
	return true;
}

/* The region's first @pool->size slots are filled. Make those free. */
static void tdma_pool_init_tables(struct tdma_pool *pool)
{
	u64 base = tdma_region_base_granule(&pool->region);
	u32 absent = pool->nr_slots - pool->size, slot;

	tdma_buddy_init(&pool->buddy, pool->buddy.nodes, base, pool->nr_slots);
	tdma_buddy_init(&pool->preferred, pool->preferred.nodes, base, pool->nr_slots);
	if (absent)
		tdma_buddy_take(&pool->preferred, pool->size, absent);
	if (absent && !tdma_pool_scattered(pool))
		tdma_buddy_take(&pool->buddy, pool->size, absent);

	for (slot = 0; slot < pool->size; slot++) {
		pool->granules[slot].state = TDMA_GRANULE_FREE;
		pool->granules[slot].since = jiffies;
	}
	bitmap_set(pool->present, 0, pool->size);
	pool->count[TDMA_GRANULE_FREE] = pool->size;
	pool->count[TDMA_GRANULE_ABSENT] = absent;
	pool->capacity = pool->size;
	pool->end = pool->size;
}

/* Reserve a pool's memory and allocate its state, with all of it free and one reference. */
struct tdma_pool *tdma_pool_alloc(const struct tdma_spec *spec)
{
	struct tdma_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);
	int err;

	if (!pool)
		return ERR_PTR(tdma_refuse(spec, -ENOMEM, "the kernel is out of memory"));
	err = tdma_region_reserve(&pool->region, spec);
	if (err) {
		kfree(pool);
		return ERR_PTR(err);
	}
	pool->id = spec->id;
	pool->nr_slots = pool->region.nr_slots;
	pool->size = spec->size >> TDMA_GRANULE_SHIFT;
	pool->default_quota = TDMA_NO_QUOTA;
	refcount_set(&pool->refs, 1);
	init_completion(&pool->unreferenced);
	mutex_init(&pool->lock);
	init_waitqueue_head(&pool->waiters);
	xa_init_flags(&pool->holders, XA_FLAGS_ALLOC1);
	xa_init(&pool->users);

	if (!tdma_pool_alloc_tables(pool)) {
		tdma_pool_free(pool);
		return ERR_PTR(tdma_refuse(spec, -ENOMEM,
					   "its tables do not fit in memory; ask for less"));
	}
	tdma_pool_init_tables(pool);
	return pool;
}

/* This keeps a scattered pool's free excess in MemAvailable. */
static void tdma_pool_set_reclaimable(struct tdma_pool *pool, u32 granules)
{
	long change = (long)granules - pool->reclaimable;

	pool->reclaimable = granules;
	if (change)
		mod_node_page_state(NODE_DATA(pool->region.node), NR_KERNEL_MISC_RECLAIMABLE,
				    change * (long)TDMA_GRANULE_PAGES);
}

/* Undo tdma_pool_alloc(). */
void tdma_pool_free(struct tdma_pool *pool)
{
	tdma_pool_set_reclaimable(pool, 0);
	tdma_region_release(&pool->region);
	kvfree(pool->present);
	kvfree(pool->granules);
	kvfree(pool->preferred.nodes);
	kvfree(pool->buddy.nodes);
	xa_destroy(&pool->users);
	xa_destroy(&pool->holders);
	mutex_destroy(&pool->lock);
	kfree(pool);
}

/* Take another reference. pool_list.h has the calls that get a first one. */
struct tdma_pool *tdma_pool_get(struct tdma_pool *pool)
{
	refcount_inc(&pool->refs);
	return pool;
}

/*
 * The last put only wakes the pool's destroyer. It cannot destroy the pool itself,
 * because it may come from the quarantine's worker, which destruction waits for.
 */
void tdma_pool_put(struct tdma_pool *pool)
{
	if (refcount_dec_and_test(&pool->refs))
		complete(&pool->unreferenced);
}

static void tdma_pool_unlock_and_yield(struct tdma_pool *pool)
{
	mutex_unlock(&pool->lock);
	/* A task that spins on a mutex gets no handoff, so it needs a moment to win it. */
	udelay(1);
	cond_resched();
}

/* Let others have the lock after each @batch of steps, of which @done are. */
void tdma_pool_breathe(struct tdma_pool *pool, u32 done, u32 batch)
{
	lockdep_assert_held(&pool->lock);

	if (!done || done % batch)
		return;
	tdma_pool_unlock_and_yield(pool);
	mutex_lock(&pool->lock);
}

/* The first slot from @from on whose bit is set, or pool->nr_slots. This breathes. */
u32 tdma_pool_next_slot(struct tdma_pool *pool, const unsigned long *bitmap, u32 from)
{
	lockdep_assert_held(&pool->lock);

	while (from < pool->end) {
		u32 end = pool->end, stop = min(end, round_up(from ?: 1, TDMA_READ_BATCH));

		from = find_next_bit(bitmap, stop, from);
		if (from < stop)
			return from;
		if (stop == end)
			break;
		tdma_pool_unlock_and_yield(pool);
		from = find_next_bit(bitmap, end, stop);
		mutex_lock(&pool->lock);
		if (from < end && test_bit(from++, bitmap))
			return from - 1;
	}
	return pool->nr_slots;
}

/* Call after a change to pool->count, pool->unfilled or pool->size. */
void tdma_pool_recount(struct tdma_pool *pool)
{
	lockdep_assert_held(&pool->lock);

	WRITE_ONCE(pool->capacity,
		   pool->nr_slots - pool->count[TDMA_GRANULE_ABSENT] - pool->unfilled);
	pool->peak_used = max(pool->peak_used, tdma_pool_used(pool));
	if (tdma_pool_scattered(pool))
		tdma_pool_set_reclaimable(pool, min(tdma_pool_excess(pool),
						    pool->count[TDMA_GRANULE_FREE]));
}

/* For idle bytes that are up to date, call tdma_holders_count_idle() first. */
void tdma_pool_read_stats(const struct tdma_pool *pool, struct tdma_pool_stats *stats)
{
	u32 free = pool->count[TDMA_GRANULE_FREE], used = tdma_pool_used(pool);

	lockdep_assert_held(&pool->lock);

	*stats = (struct tdma_pool_stats){
		.total_bytes = tdma_bytes(pool->capacity),
		.size_bytes = tdma_bytes(pool->size),
		.max_bytes = tdma_pool_window_size(pool),
		.free_bytes = tdma_bytes(free),
		.dirty_bytes = tdma_bytes(clamp_t(s64, atomic_read(&pool->nr_dirty), 0, free)),
		.used_bytes = tdma_bytes(used),
		.idle_bytes = tdma_bytes(min(pool->idle, pool->count[TDMA_GRANULE_OWNED])),
		.file_bytes = tdma_bytes(min(pool->file_granules, used)),
		.exported_bytes = tdma_bytes(pool->count[TDMA_GRANULE_EXPORTED]),
		.quarantined_bytes = tdma_bytes(pool->count[TDMA_GRANULE_QUARANTINED]),
		.retired_bytes = tdma_bytes(pool->count[TDMA_GRANULE_RETIRED]),
		.largest_free_bytes = tdma_bytes(min(tdma_buddy_longest(&pool->buddy), free)),
		.peak_used_bytes = tdma_bytes(pool->peak_used),
		.allocations = pool->allocations,
		.failures = pool->failures,
		.clients = pool->nr_holders - pool->nr_files,
	};
}

static void tdma_granule_assert_valid(const struct tdma_pool *pool, u32 slot)
{
	const struct tdma_granule *granule = &pool->granules[slot];
	enum tdma_granule_state state = granule->state;
	bool owned = state == TDMA_GRANULE_OWNED, absent = state == TDMA_GRANULE_ABSENT;
	bool filled = tdma_region_folio(&pool->region, slot);

	WARN_ON_ONCE(!granule->account !=
		     (absent || state == TDMA_GRANULE_FREE || state == TDMA_GRANULE_RETIRED));
	WARN_ON_ONCE(state != TDMA_GRANULE_PENDING && filled == absent);
	WARN_ON_ONCE(!filled && test_bit(slot, pool->dirty));
	WARN_ON_ONCE(test_bit(slot, pool->present) == absent);
	WARN_ON_ONCE(test_bit(slot, pool->quarantined) != (state == TDMA_GRANULE_QUARANTINED));
	WARN_ON_ONCE(!granule->account && granule->holder);
	WARN_ON_ONCE((owned || state == TDMA_GRANULE_PENDING) && !granule->holder);
	WARN_ON_ONCE(!owned && granule->idle_bitmap);
	WARN_ON_ONCE(!owned && (granule->exports > 0) != (state == TDMA_GRANULE_EXPORTED));
	WARN_ON_ONCE(owned && test_bit(slot, pool->dirty));
	WARN_ON_ONCE(state != TDMA_GRANULE_FREE && tdma_buddy_is_free(&pool->preferred, slot, 1));
}

/* The buddy has each available run of the table, and no more granules than those. */
static void tdma_buddy_assert_valid(const struct tdma_pool *pool)
{
	u32 blocks[TDMA_BUDDY_ORDERS] = {};
	u32 free = 0, longest = 0, first, end, order;

	for (first = 0; first < tdma_pool_span(pool); first = end + 1) {
		end = first;
		while (end < pool->end && tdma_slot_is_available(pool, end))
			end++;
		if (end == pool->end)
			end = tdma_pool_span(pool);
		WARN_ON_ONCE(end > first && !tdma_buddy_is_free(&pool->buddy, first, end - first));
		longest = max(longest, end - first);
	}
	WARN_ON_ONCE(longest != tdma_buddy_longest(&pool->buddy));

	tdma_buddy_count_blocks(&pool->buddy, 0, pool->nr_slots, blocks);
	for (order = 0; order < TDMA_BUDDY_ORDERS; order++)
		free += blocks[order] << order;
	WARN_ON_ONCE(free != tdma_pool_available(pool));
}

void tdma_pool_assert_valid(const struct tdma_pool *pool)
{
	u32 count[TDMA_GRANULE_STATES] = { [TDMA_GRANULE_ABSENT] = pool->nr_slots - pool->end };
	u32 filled = 0, slot;

	lockdep_assert_held(&pool->lock);
	if (!IS_ENABLED(CONFIG_DEBUG_VM))
		return;

	for (slot = 0; slot < pool->end; slot++) {
		tdma_granule_assert_valid(pool, slot);
		count[pool->granules[slot].state]++;
		filled += !!tdma_region_folio(&pool->region, slot);
	}
	WARN_ON_ONCE(memcmp(pool->count, count, sizeof(count)) || filled != pool->capacity);
	WARN_ON_ONCE(tdma_pool_used(pool) > pool->peak_used || pool->peak_used > pool->nr_slots);
	WARN_ON_ONCE(pool->file_granules > tdma_pool_used(pool) + pool->unfilled);
	tdma_buddy_assert_valid(pool);
}
