// SPDX-License-Identifier: GPL-2.0-only
/*
 * Giving a pool's excess back to the system. A sweep goes down the table, and takes one
 * free or idle granule in each hold of the pool's lock.
 *
 * A stale sweep spares what was used lately. A client reuses its idle granules without a
 * system call, so the sweep unmaps them: if one is mapped again by the next, it was used.
 */
#include <linux/delay.h>

#include "compat.h"
#include "core/granule.h"
#include "core/reclaim.h"
#include "core/sweep.h"
#include "core/zeroing.h"

/* What has not been used for this long is stale. */
#define TDMA_STALE_AFTER	(10 * HZ)

/* How long the OOM notifier waits for a pool's lock, whose holder may be stuck in reclaim. */
#define TDMA_OOM_PATIENCE	(2 * HZ)

/**
 * struct tdma_sweep - One sweep of one pool.
 * @pool: the pool
 * @spec: the operator's call, if this is for one
 * @in_reclaim: the caller may hold the pool's lock, or one that its holder waits for
 * @patience: how long such a caller keeps trying that lock, in jiffies
 * @stale_only: spare what was used lately
 * @idle_too: the present pass takes idle granules, as well as free ones
 * @wanted: stop after so many
 * @returned: how many the system has got
 */
struct tdma_sweep {
	struct tdma_pool *pool;
	const struct tdma_spec *spec;
	bool in_reclaim;
	unsigned long patience;
	bool stale_only;
	bool idle_too;
	u32 wanted;
	u32 returned;
};

static bool tdma_sweep_lock(const struct tdma_sweep *sweep)
{
	unsigned long deadline = jiffies + sweep->patience;

	if (!sweep->in_reclaim) {
		mutex_lock(&sweep->pool->lock);
		return true;
	}
	while (!mutex_trylock(&sweep->pool->lock)) {
		if (time_is_before_eq_jiffies(deadline))
			return false;
		usleep_range(100, 1000);
	}
	return true;
}

static bool tdma_stale(unsigned long last_used)
{
	return time_is_before_jiffies(last_used + TDMA_STALE_AFTER);
}

/* Whether the granule is one to give back. If it was idle, it is free now. */
static bool tdma_sweep_picks(const struct tdma_sweep *sweep, u32 slot)
{
	struct tdma_pool *pool = sweep->pool;
	struct tdma_granule *granule = &pool->granules[slot];

	if (granule->state == TDMA_GRANULE_FREE)
		return !sweep->stale_only || tdma_stale(granule->since);
	if (!sweep->idle_too || !tdma_slot_is_idle(pool, slot))
		return false;
	if (sweep->stale_only && (!tdma_stale(granule->holder->last_used) ||
				  folio_mapped(tdma_region_folio(&pool->region, slot))))
		return false;
	if (!tdma_reclaim_slot_nowait(pool, slot))
		return false;
	/* It is as old as its last use, should this sweep have to come back to it. */
	if (granule->state == TDMA_GRANULE_FREE)
		granule->since -= TDMA_STALE_AFTER + 1;
	/* Or it is in quarantine, most likely for a moment. */
	WRITE_ONCE(pool->gave_back, true);
	return granule->state == TDMA_GRANULE_FREE;
}

/* Look at some slots below *@top, and lower it. Returns false if the sweep has to stop. */
static bool tdma_sweep_step(struct tdma_sweep *sweep, u32 *top)
{
	u32 bottom = round_down(*top - 1, TDMA_READ_BATCH);
	struct tdma_pool *pool = sweep->pool;
	struct folio *folio = NULL;
	bool picked = false, dirty;

	if (!tdma_sweep_lock(sweep))
		return false;
	while (!picked && *top > bottom && tdma_pool_excess(pool))
		picked = tdma_sweep_picks(sweep, --*top);
	if (picked) {
		folio = tdma_granule_remove(pool, *top, &dirty);
		WRITE_ONCE(pool->ahead, 0);
	}
	mutex_unlock(&pool->lock);

	if (folio) {
		tdma_return_folio(folio);
		WRITE_ONCE(pool->gave_back, true);
		sweep->returned++;
	} else if (picked) {
		tdma_zeroing_wait(pool, (*top)++);
	}
	cond_resched();
	return true;
}

static void tdma_sweep_pass(struct tdma_sweep *sweep, bool idle_too)
{
	struct tdma_pool *pool = sweep->pool;
	u32 top = READ_ONCE(pool->end);

	sweep->idle_too = idle_too;
	while (top && sweep->returned < sweep->wanted && tdma_pool_excess(pool) &&
	       !(sweep->spec && tdma_spec_interrupted(sweep->spec)) && tdma_sweep_step(sweep, &top))
		if (sweep->spec)
			tdma_spec_progress(sweep->spec, READ_ONCE(pool->capacity));
}

/* A contiguous pool gives up its top, free or idle, so that the rest stays in one piece. */
static u32 tdma_sweep(struct tdma_sweep *sweep)
{
	if (tdma_pool_scattered(sweep->pool))
		tdma_sweep_pass(sweep, false);
	tdma_sweep_pass(sweep, true);
	return sweep->returned;
}

/* Undo the growth for a request that failed. */
u32 tdma_sweep_free(struct tdma_pool *pool, u32 wanted)
{
	struct tdma_sweep sweep = { .pool = pool, .wanted = wanted };

	tdma_sweep_pass(&sweep, false);
	return sweep.returned;
}

u32 tdma_sweep_for_operator(struct tdma_pool *pool, const struct tdma_spec *spec)
{
	return tdma_sweep(&(struct tdma_sweep){ .pool = pool, .spec = spec, .wanted = U32_MAX });
}

u32 tdma_sweep_for_reclaim(struct tdma_pool *pool, u32 wanted)
{
	struct tdma_sweep sweep = { .pool = pool, .in_reclaim = true, .wanted = wanted };

	return tdma_sweep(&sweep);
}

u32 tdma_sweep_for_oom(struct tdma_pool *pool)
{
	return tdma_sweep(&(struct tdma_sweep){
		.pool = pool,
		.in_reclaim = true,
		.patience = TDMA_OOM_PATIENCE,
		.wanted = U32_MAX,
	});
}

/* Count each idle granule that is mapped as a use by its holder, and unmap it. */
static void tdma_note_uses(struct tdma_pool *pool)
{
	u32 slot, unmapped = 0;

	mutex_lock(&pool->lock);
	for (slot = 0; slot < pool->end; slot++) {
		struct tdma_granule *granule = &pool->granules[slot];

		if (granule->state == TDMA_GRANULE_OWNED &&
		    tdma_available_or_reclaimable(pool, slot) &&
		    folio_mapped(tdma_region_folio(&pool->region, slot))) {
			granule->holder->last_used = jiffies;
			tdma_holder_unmap(granule->holder, (struct tdma_run){ slot, 1 });
			tdma_pool_breathe(pool, ++unmapped, TDMA_FREE_BATCH);
		}
		tdma_pool_breathe(pool, slot, TDMA_READ_BATCH);
	}
	mutex_unlock(&pool->lock);
}

static void tdma_stale_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, stale_work);

	if (time_is_after_eq_jiffies(pool->next_stale_sweep))
		return;
	tdma_note_uses(pool);
	WRITE_ONCE(pool->next_stale_sweep, jiffies + TDMA_STALE_AFTER);
	tdma_sweep(&(struct tdma_sweep){ .pool = pool, .stale_only = true, .wanted = U32_MAX });
}

/* For when the system reclaims memory, but has enough page cache to take it from. */
void tdma_sweep_stale_later(struct tdma_pool *pool)
{
	if (time_is_before_jiffies(READ_ONCE(pool->next_stale_sweep)))
		queue_work(system_dfl_wq, &pool->stale_work);
}

void tdma_sweep_start(struct tdma_pool *pool)
{
	INIT_WORK(&pool->stale_work, tdma_stale_worker);
	pool->next_stale_sweep = jiffies - 1;
	pool->next_short_sweep = jiffies - 1;
}

void tdma_sweep_stop(struct tdma_pool *pool)
{
	cancel_work_sync(&pool->stale_work);
}
