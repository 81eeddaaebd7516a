// SPDX-License-Identifier: GPL-2.0-only
/*
 * Adding granules to a pool: for the operator, and in a scattered pool also for a request
 * and ahead of the next. Memory is got from the system without the pool's lock.
 *
 * A request to a scattered pool first takes its slots, absent ones included, and is charged
 * for them. So requests together never get more than the pool's max, or than their quotas.
 * Then it fills each with a free granule from another slot, a new one, or an idle one.
 */
#include <linux/sched/signal.h>

#include "compat.h"
#include "core/granule.h"
#include "core/reclaim.h"
#include "core/supply.h"
#include "core/zeroing.h"
#include "mem/gather.h"
#include "mem/scatter.h"
#include "mem/spare.h"

/* A growing pool keeps ready as much as the last request that made it grow, within these. */
#define TDMA_LEAST_AHEAD	4U
#define TDMA_MOST_AHEAD		64U

/*
 * Whether the pool would have @count granules if it got all that its node can spare. A request
 * for more must not take its slots: that costs others their turn, and their idle granules.
 */
bool tdma_supply_could_reach(const struct tdma_pool *pool, u64 count)
{
	lockdep_assert_held(&pool->lock);

	if (count <= pool->capacity)
		return true;
	return count <= tdma_pool_limit(pool) &&
	       count - pool->capacity <= tdma_spare_granules(pool->region.node);
}

/* Move a free granule to an unfilled slot. Returns false if there is none. */
static bool tdma_borrow_free(struct tdma_pool *pool, u32 slot)
{
	struct folio *folio = NULL;
	bool dirty;
	u32 from;

	mutex_lock(&pool->lock);
	while (tdma_buddy_find(&pool->preferred, 1, 1, &from)) {
		folio = tdma_granule_remove(pool, from, &dirty);
		if (folio) {
			tdma_granule_fill_pending(pool, slot, folio, dirty);
			break;
		}
		mutex_unlock(&pool->lock);
		tdma_zeroing_wait(pool, from);
		mutex_lock(&pool->lock);
	}
	mutex_unlock(&pool->lock);
	return folio;
}

/* The worker that keeps @ahead granules free starts now, and so shares the rest of the work. */
static bool tdma_grow_into(struct tdma_pool *pool, u32 slot, u32 ahead)
{
	struct folio *folio = tdma_scatter_alloc_zeroed(pool->region.node, true);

	if (!folio)
		return false;
	mutex_lock(&pool->lock);
	tdma_granule_fill_pending(pool, slot, folio, false);
	WRITE_ONCE(pool->ahead, ahead);
	tdma_supply_keep_ahead(pool);
	mutex_unlock(&pool->lock);
	return true;
}

/* Whether the pool has @count free granules, if need be after taking idle ones. */
static bool tdma_make_free(struct tdma_pool *pool, u32 count, bool reclaim)
{
	bool enough;
	u32 free;

	mutex_lock(&pool->lock);
	free = pool->count[TDMA_GRANULE_FREE];
	enough = free >= count || (reclaim && tdma_reclaim_any(pool, count - free));
	mutex_unlock(&pool->lock);
	return enough;
}

static int tdma_fill_slots(struct tdma_pool *pool, u32 slot, u32 missing, bool reclaim, u32 *grown)
{
	u32 ahead = clamp(missing, TDMA_LEAST_AHEAD, TDMA_MOST_AHEAD);
	unsigned long spare = tdma_spare_granules(pool->region.node);
	bool system_has_more = true;

	/* Fail before emptying the page cache in vain. */
	if (missing > spare && !tdma_make_free(pool, missing - spare, reclaim))
		return -ENOMEM;

	while (missing) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if (tdma_region_folio(&pool->region, slot)) {
			slot++;
		} else if (tdma_borrow_free(pool, slot)) {
			missing--;
		} else if (system_has_more && tdma_grow_into(pool, slot, ahead)) {
			missing--;
			++*grown;
		} else if (tdma_make_free(pool, missing, reclaim)) {
			system_has_more = false;
		} else {
			return -ENOMEM;
		}
		cond_resched();
	}
	return 0;
}

/*
 * Fill what is unfilled of a pending run. With @reclaim, idle granules may be taken. *@grown
 * is how many came from the system, even after a failure.
 */
int tdma_supply_run(struct tdma_pool *pool, struct tdma_run run, bool reclaim, u32 *grown)
{
	u32 missing = 0, slot;
	int err;

	*grown = 0;
	for (slot = run.first; slot < tdma_run_end(run); slot++)
		missing += !tdma_region_folio(&pool->region, slot);
	if (!missing)
		return 0;
	err = tdma_fill_slots(pool, run.first, missing, reclaim, grown);

	mutex_lock(&pool->lock);
	if (*grown)
		WRITE_ONCE(pool->ahead,
			   err ? 0 : clamp(run.count, TDMA_LEAST_AHEAD, TDMA_MOST_AHEAD));
	tdma_supply_keep_ahead(pool);
	mutex_unlock(&pool->lock);
	return err;
}

/* Take the pool's lock, and return its lowest absent slot, or pool->nr_slots if none is. */
static u32 tdma_lock_absent_slot(struct tdma_pool *pool)
{
	for (;;) {
		u32 slot = find_first_zero_bit(pool->present, pool->nr_slots);

		mutex_lock(&pool->lock);
		if (slot < pool->nr_slots ? !test_bit(slot, pool->present) :
					    !pool->count[TDMA_GRANULE_ABSENT])
			return slot;
		mutex_unlock(&pool->lock);
		cond_resched();
	}
}

/* Add @folio to a scattered pool if one is still @wanted, or give it back. False if it is NULL. */
static bool tdma_add_scattered(struct tdma_pool *pool, struct folio *folio, bool dirty,
			       bool (*wanted)(const struct tdma_pool *pool))
{
	bool added;
	u32 slot;

	if (!folio)
		return false;
	slot = tdma_lock_absent_slot(pool);
	added = slot < pool->nr_slots && wanted(pool);
	if (added)
		tdma_granule_add(pool, slot, folio, dirty);
	mutex_unlock(&pool->lock);
	if (!added)
		tdma_return_folio(folio);
	return true;
}

static bool tdma_behind_demand(const struct tdma_pool *pool)
{
	return READ_ONCE(pool->count[TDMA_GRANULE_FREE]) < READ_ONCE(pool->ahead) &&
	       READ_ONCE(pool->count[TDMA_GRANULE_ABSENT]);
}

static void tdma_ahead_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, ahead_work);

	while (tdma_behind_demand(pool) &&
	       tdma_add_scattered(pool, tdma_scatter_alloc_zeroed(pool->region.node, false), false,
				  tdma_behind_demand))
		cond_resched();
}

/* Call after an allocation. Giving memory back ends this, until the pool has to grow again. */
void tdma_supply_keep_ahead(struct tdma_pool *pool)
{
	lockdep_assert_held(&pool->lock);

	if (tdma_behind_demand(pool))
		queue_work_node(pool->region.node, system_dfl_wq, &pool->ahead_work);
}

void tdma_supply_start(struct tdma_pool *pool)
{
	INIT_WORK(&pool->ahead_work, tdma_ahead_worker);
}

void tdma_supply_stop(struct tdma_pool *pool)
{
	WRITE_ONCE(pool->ahead, 0);
	cancel_work_sync(&pool->ahead_work);
}

static bool tdma_below_size(const struct tdma_pool *pool)
{
	return READ_ONCE(pool->capacity) < READ_ONCE(pool->size);
}

/* Try the first absent slot from *@slot on. Only the operator fills a contiguous pool's slots. */
static bool tdma_add_contiguous(struct tdma_pool *pool, u32 *slot,
				struct tdma_collection *collection)
{
	struct folio *folio;

	*slot = find_next_zero_bit(pool->present, pool->nr_slots, *slot);
	if (*slot == pool->nr_slots)
		return false;
	folio = tdma_gather_slot(&pool->region, *slot, collection);
	if (folio) {
		mutex_lock(&pool->lock);
		tdma_granule_add(pool, *slot, folio, true);
		mutex_unlock(&pool->lock);
	}
	++*slot;
	return true;
}

/* Add granules until the pool has its size. Fails with -EINTR or -ENOMEM, and keeps what it got. */
int tdma_supply_grow(struct tdma_pool *pool, const struct tdma_spec *spec)
{
	int node = pool->region.node;
	struct tdma_collection collection;
	unsigned long scanned = 0;
	bool more = true;
	u32 slot = 0;

	tdma_collection_init(&collection, spec, node);
	while (more && tdma_below_size(pool) && !tdma_spec_interrupted(spec)) {
		if (tdma_pool_scattered(pool))
			more = tdma_add_scattered(pool,
						  tdma_scatter_alloc_or_claim(spec, node, &scanned),
						  true, tdma_below_size);
		else
			more = tdma_add_contiguous(pool, &slot, &collection);
		tdma_spec_progress(spec, READ_ONCE(pool->capacity));
	}
	tdma_collection_release(&collection);
	if (!tdma_below_size(pool))
		return 0;
	return tdma_spec_interrupted(spec) ? -EINTR : -ENOMEM;
}
