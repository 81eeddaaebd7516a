// SPDX-License-Identifier: GPL-2.0-only
/* A pool's state and statistics. pool.h defines the terms. */
#include <linux/bitmap.h>
#include <linux/slab.h>

#include "core/pool.h"

static bool tdma_buddy_alloc(struct tdma_buddy *buddy, const struct tdma_region *region)
{
	struct tdma_buddy_node *nodes;

	nodes = kvmalloc_array(tdma_buddy_nodes_needed(region->granules), sizeof(*nodes),
			       GFP_KERNEL);
	if (nodes)
		tdma_buddy_init(buddy, nodes, tdma_region_base_granule(region), region->granules);
	return nodes;
}

/* Allocate the state for a pool over @region, with all of it free and one reference. */
struct tdma_pool *tdma_pool_alloc(unsigned int id, const struct tdma_region *region)
{
	struct tdma_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return ERR_PTR(-ENOMEM);
	pool->id = id;
	pool->region = *region;
	pool->nr_slots = region->granules;
	pool->capacity = region->granules;
	pool->count[TDMA_GRANULE_FREE] = pool->capacity;
	pool->default_quota = TDMA_NO_QUOTA;
	refcount_set(&pool->refs, 1);
	init_completion(&pool->unreferenced);
	mutex_init(&pool->lock);
	init_waitqueue_head(&pool->waiters);
	xa_init_flags(&pool->holders, XA_FLAGS_ALLOC1);
	xa_init(&pool->accounts);

	pool->granules = kvcalloc(pool->nr_slots, sizeof(*pool->granules), GFP_KERNEL);
	pool->dirty = bitmap_zalloc(pool->nr_slots, GFP_KERNEL);
	if (!pool->granules || !pool->dirty || !tdma_buddy_alloc(&pool->buddy, region) ||
	    !tdma_buddy_alloc(&pool->preferred, region)) {
		tdma_pool_free(pool);
		return ERR_PTR(-ENOMEM);
	}
	return pool;
}

/* Undo tdma_pool_alloc(). The region is the caller's to release. */
void tdma_pool_free(struct tdma_pool *pool)
{
	bitmap_free(pool->dirty);
	kvfree(pool->granules);
	kvfree(pool->preferred.nodes);
	kvfree(pool->buddy.nodes);
	xa_destroy(&pool->accounts);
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

void tdma_pool_read_stats(const struct tdma_pool *pool, struct tdma_pool_stats *stats)
{
	u32 dirty = 0, idle = 0, slot;

	lockdep_assert_held(&pool->lock);

	for (slot = 0; slot < pool->nr_slots; slot++) {
		dirty += pool->granules[slot].state == TDMA_GRANULE_FREE &&
			 test_bit(slot, pool->dirty);
		idle += tdma_slot_is_idle(pool, slot);
	}
	*stats = (struct tdma_pool_stats){
		.total_bytes = tdma_bytes(pool->capacity),
		.free_bytes = tdma_bytes(pool->count[TDMA_GRANULE_FREE]),
		.dirty_bytes = tdma_bytes(dirty),
		.used_bytes = tdma_bytes(tdma_pool_used(pool)),
		.idle_bytes = tdma_bytes(idle),
		.file_bytes = tdma_bytes(pool->file_granules),
		.exported_bytes = tdma_bytes(pool->count[TDMA_GRANULE_EXPORTED]),
		.quarantined_bytes = tdma_bytes(pool->count[TDMA_GRANULE_QUARANTINED]),
		.retired_bytes = tdma_bytes(pool->count[TDMA_GRANULE_RETIRED]),
		.largest_free_bytes = tdma_bytes(tdma_buddy_longest(&pool->buddy)),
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
	bool owned = state == TDMA_GRANULE_OWNED;

	WARN_ON_ONCE(!granule->account !=
		     (state == TDMA_GRANULE_FREE || state == TDMA_GRANULE_RETIRED));
	WARN_ON_ONCE(!granule->account && granule->holder);
	WARN_ON_ONCE((owned || state == TDMA_GRANULE_PENDING) && !granule->holder);
	WARN_ON_ONCE(!owned && granule->idle_bitmap);
	WARN_ON_ONCE(!owned && (granule->exports > 0) != (state == TDMA_GRANULE_EXPORTED));
	WARN_ON_ONCE(owned && test_bit(slot, pool->dirty));
	WARN_ON_ONCE(state != TDMA_GRANULE_FREE && tdma_buddy_is_free(&pool->preferred, slot, 1));
}

/* The buddy has each free run of the table, and no more granules than those. */
static void tdma_buddy_assert_valid(const struct tdma_pool *pool)
{
	u32 blocks[TDMA_BUDDY_ORDERS] = {};
	u32 free = 0, longest = 0, first, end, order;

	for (first = 0; first < pool->nr_slots; first = end + 1) {
		end = first;
		while (end < pool->nr_slots && pool->granules[end].state == TDMA_GRANULE_FREE)
			end++;
		WARN_ON_ONCE(end > first && !tdma_buddy_is_free(&pool->buddy, first, end - first));
		longest = max(longest, end - first);
	}
	WARN_ON_ONCE(longest != tdma_buddy_longest(&pool->buddy));

	tdma_buddy_count_blocks(&pool->buddy, blocks);
	for (order = 0; order < TDMA_BUDDY_ORDERS; order++)
		free += blocks[order] << order;
	WARN_ON_ONCE(free != pool->count[TDMA_GRANULE_FREE]);
}

void tdma_pool_assert_valid(const struct tdma_pool *pool)
{
	u32 count[TDMA_GRANULE_STATES] = {};
	u32 total = 0, slot, state;

	lockdep_assert_held(&pool->lock);
	if (!IS_ENABLED(CONFIG_DEBUG_VM))
		return;

	for (slot = 0; slot < pool->nr_slots; slot++) {
		tdma_granule_assert_valid(pool, slot);
		count[pool->granules[slot].state]++;
	}
	for (state = 0; state < TDMA_GRANULE_STATES; state++) {
		WARN_ON_ONCE(pool->count[state] != count[state]);
		total += pool->count[state];
	}
	WARN_ON_ONCE(total != pool->capacity || pool->capacity > pool->nr_slots);
	WARN_ON_ONCE(tdma_pool_used(pool) > pool->peak_used || pool->peak_used > pool->nr_slots);
	WARN_ON_ONCE(pool->file_granules > tdma_pool_used(pool));
	tdma_buddy_assert_valid(pool);
}
