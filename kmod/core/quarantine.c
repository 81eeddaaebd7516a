// SPDX-License-Identifier: GPL-2.0-only
/*
 * Watching freed granules that are still pinned. Nothing announces the last
 * put, so poll: soon after a granule comes in, then less and less often.
 */
#include "abi/window.h"
#include "compat.h"
#include "core/events.h"
#include "core/pool.h"
#include "core/quarantine.h"

#define TDMA_SLOWEST_POLL	(HZ / 4)

/* A fault or an munmap() on another CPU holds its reference for less than this. */
#define TDMA_PASSING_REFERENCE_MS	50

#define TDMA_LASTING_QUARANTINE	(5 * HZ)

void tdma_quarantine_scan(struct tdma_pool *pool)
{
	u32 i;

	lockdep_assert_held(&pool->lock);

	for (i = 0; i < pool->region.granules && pool->count[TDMA_GRANULE_QUARANTINED]; i++) {
		struct tdma_granule *granule = &pool->granules[i];

		if (granule->state != TDMA_GRANULE_QUARANTINED)
			continue;
		/* Should a kernel let a mapping escape the free, its reference ends up here. */
		if (granule->client && folio_mapped(tdma_region_folio(&pool->region, i)))
			tdma_window_unmap(granule->client, (struct tdma_run){ i, 1 });
		tdma_granule_settle(pool, i);
	}
}

static bool tdma_unreported_for(const struct tdma_granule *granule, unsigned long time)
{
	return granule->state == TDMA_GRANULE_QUARANTINED && granule->quarantined_at &&
	       time_is_before_jiffies(granule->quarantined_at + time);
}

/* A free takes time, so let the whole of its run come of age, and report it as one. */
static void tdma_quarantine_report(struct tdma_pool *pool)
{
	const struct tdma_granule *end = pool->granules + pool->region.granules;
	struct tdma_granule *first, *next;
	struct tdma_run run;

	for (first = pool->granules; first < end; first++) {
		if (!tdma_unreported_for(first, TDMA_LASTING_QUARANTINE + TDMA_SLOWEST_POLL))
			continue;
		for (next = first; next < end && next->account == first->account &&
		     next->client == first->client &&
		     tdma_unreported_for(next, TDMA_LASTING_QUARANTINE); next++)
			next->quarantined_at = 0;
		run.first = first - pool->granules;
		run.count = next - first;
		tdma_events_note_quarantine(pool, run);
	}
}

static void tdma_quarantine_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, quarantine_work.work);

	mutex_lock(&pool->lock);
	tdma_quarantine_scan(pool);
	if (pool->count[TDMA_GRANULE_QUARANTINED]) {
		tdma_quarantine_report(pool);
		queue_delayed_work(system_dfl_wq, &pool->quarantine_work,
				   clamp_val(jiffies - pool->last_quarantined, 1,
					     TDMA_SLOWEST_POLL));
	}
	mutex_unlock(&pool->lock);
}

void tdma_quarantine_admit(struct tdma_pool *pool, u32 index)
{
	pool->granules[index].quarantined_at = jiffies ?: 1;
	pool->last_quarantined = jiffies;
	mod_delayed_work(system_dfl_wq, &pool->quarantine_work, 0);
}

/* Is it worth an allocation's while to give the quarantine a moment before failing? */
bool tdma_quarantine_is_fresh(struct tdma_pool *pool, s64 waited_ms)
{
	lockdep_assert_held(&pool->lock);

	return pool->count[TDMA_GRANULE_QUARANTINED] && waited_ms < TDMA_PASSING_REFERENCE_MS &&
	       time_is_after_jiffies(pool->last_quarantined +
				     msecs_to_jiffies(TDMA_PASSING_REFERENCE_MS));
}

void tdma_quarantine_start(struct tdma_pool *pool)
{
	INIT_DELAYED_WORK(&pool->quarantine_work, tdma_quarantine_worker);
}

/* Also waits for a worker that has just dropped the module's last reference. */
void tdma_quarantine_stop(struct tdma_pool *pool)
{
	cancel_delayed_work_sync(&pool->quarantine_work);
}
