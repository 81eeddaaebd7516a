// SPDX-License-Identifier: GPL-2.0-only
/*
 * The quarantine holds granules that were freed while something, such as direct I/O
 * or RDMA, still had a reference to their folio. A device may still write to them,
 * so they cannot be reused. The kernel does not tell us when that reference is
 * dropped, so a worker polls: at once when a granule enters, then less and less often.
 */
#include "compat.h"
#include "core/events.h"
#include "core/granule.h"
#include "core/quarantine.h"

#define TDMA_SLOWEST_POLL	(HZ / 4)

/* A fault or an munmap() on another CPU seldom holds its reference for longer than this. */
#define TDMA_TRANSIENT_REFERENCE_MS	50

/* A quarantine that lasts longer is logged as an event. */
#define TDMA_REPORT_AFTER	(5 * HZ)

/* Move *@slot up to a quarantined one, if there is one. This breathes. */
static bool tdma_find_quarantined(struct tdma_pool *pool, u32 *slot)
{
	if (!pool->count[TDMA_GRANULE_QUARANTINED])
		return false;
	*slot = tdma_pool_next_slot(pool, pool->quarantined, *slot);
	return *slot < pool->nr_slots;
}

/* This breathes. */
void tdma_quarantine_free_unpinned(struct tdma_pool *pool)
{
	u32 slot, freed = 0;

	lockdep_assert_held(&pool->lock);

	for (slot = 0; tdma_find_quarantined(pool, &slot); slot++) {
		struct tdma_granule *granule = &pool->granules[slot];

		/* This should never happen, but a leftover mapping would pin it forever. */
		if (granule->holder && folio_mapped(tdma_region_folio(&pool->region, slot)))
			tdma_holder_unmap(granule->holder, (struct tdma_run){ slot, 1 });
		tdma_granule_free_or_defer(pool, slot);
		if (granule->state != TDMA_GRANULE_QUARANTINED)
			tdma_pool_breathe(pool, ++freed, TDMA_FREE_BATCH);
	}
}

static bool tdma_unreported_for(const struct tdma_granule *granule, unsigned long time)
{
	return granule->state == TDMA_GRANULE_QUARANTINED && granule->since &&
	       time_is_before_jiffies(granule->since + time);
}

/*
 * Log each long quarantine once. The granules of one free enter at slightly different
 * times. So the first of them is reported one poll late, when the others are due too,
 * and all are reported as one run. A @since of 0 marks a reported granule.
 */
static void tdma_quarantine_report(struct tdma_pool *pool)
{
	const unsigned long late = TDMA_REPORT_AFTER + TDMA_SLOWEST_POLL;
	bool counted = false;
	u32 slot;

	for (slot = 0; tdma_find_quarantined(pool, &slot); slot++) {
		struct tdma_granule *first = &pool->granules[slot], *next;

		if (!counted && tdma_unreported_for(first, late)) {
			tdma_holders_count_idle(pool);
			counted = true;
		}
		if (!tdma_unreported_for(first, late))
			continue;
		for (next = first; next < pool->granules + pool->end &&
		     next->account == first->account && next->holder == first->holder &&
		     tdma_unreported_for(next, TDMA_REPORT_AFTER); next++)
			next->since = 0;
		tdma_events_log_quarantine(pool, (struct tdma_run){ slot, next - first });
	}
}

static void tdma_quarantine_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, quarantine_work.work);

	mutex_lock(&pool->lock);
	tdma_quarantine_free_unpinned(pool);
	if (pool->count[TDMA_GRANULE_QUARANTINED]) {
		tdma_quarantine_report(pool);
		/* Sleep for as long as the newest has been here, which doubles the delay. */
		queue_delayed_work(system_dfl_wq, &pool->quarantine_work,
				   clamp_val(jiffies - pool->last_quarantined, 1,
					     TDMA_SLOWEST_POLL));
	}
	tdma_pool_assert_valid(pool);
	mutex_unlock(&pool->lock);
}

/*
 * A granule that has only just entered may have a transient reference. An allocation
 * that is about to fail, after @waited_ms, should then wait a little longer.
 */
bool tdma_quarantine_worth_waiting(const struct tdma_pool *pool, s64 waited_ms)
{
	lockdep_assert_held(&pool->lock);

	return pool->count[TDMA_GRANULE_QUARANTINED] && waited_ms < TDMA_TRANSIENT_REFERENCE_MS &&
	       time_is_after_jiffies(pool->last_quarantined +
				     msecs_to_jiffies(TDMA_TRANSIENT_REFERENCE_MS));
}

void tdma_quarantine_start(struct tdma_pool *pool)
{
	INIT_DELAYED_WORK(&pool->quarantine_work, tdma_quarantine_worker);
}

/*
 * Freeing a granule can drop the last reference to the pool or the module, so the worker
 * may still be running when they go. This waits for it.
 */
void tdma_quarantine_stop(struct tdma_pool *pool)
{
	cancel_delayed_work_sync(&pool->quarantine_work);
}
