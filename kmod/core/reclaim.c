// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking idle granules back from their holders. Userspace sets a bit in a holder's
 * idle bitmap to offer a granule, and clears it to use the granule again. The kernel
 * clears it to reclaim the granule. Both clear atomically, and whoever finds the bit
 * set has won.
 *
 * Userspace can write anything to the bitmap at any time. A bit counts only for a
 * granule that the holder owns, so a wrong bit harms nobody but that holder.
 */
#include "core/granule.h"
#include "core/reclaim.h"
#include "core/trace.h"

/* Reclaiming a pinned or exported granule would not make it free. */
bool tdma_free_or_reclaimable(const struct tdma_pool *pool, u32 slot)
{
	if (pool->granules[slot].state == TDMA_GRANULE_FREE)
		return true;
	return tdma_slot_is_idle(pool, slot) && !pool->granules[slot].exports &&
	       !folio_maybe_dma_pinned(tdma_region_folio(&pool->region, slot));
}

static u32 tdma_first_unreclaimable(const struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot = run.first;

	while (slot < tdma_run_end(run) && tdma_free_or_reclaimable(pool, slot))
		slot++;
	return slot;
}

/* Return the first slot whose holder cleared its bit before we did, or the end of @run. */
static u32 tdma_reclaim_run(struct tdma_pool *pool, struct tdma_run run)
{
	struct tdma_run one = { run.first, 1 };

	for (; one.first < tdma_run_end(run); one.first++) {
		struct tdma_granule *granule = &pool->granules[one.first];

		if (granule->state == TDMA_GRANULE_FREE)
			continue;
		if (!test_and_clear_bit(granule->index, granule->idle_bitmap))
			break;
		trace_tdma_reclaim(granule->holder, &one);
		tdma_run_revoke(granule->holder, one);
	}
	return one.first;
}

/* Take one granule from its holder if it is idle, and neither pinned nor exported. */
bool tdma_reclaim_slot(struct tdma_pool *pool, u32 slot)
{
	return tdma_slot_is_idle(pool, slot) && tdma_free_or_reclaimable(pool, slot) &&
	       tdma_reclaim_run(pool, (struct tdma_run){ slot, 1 }) != slot;
}

/*
 * Find the lowest run that suits @request and is all free or idle, and revoke its idle
 * granules. Return whether there was one. Some of it may have gone to quarantine.
 */
bool tdma_reclaim(struct tdma_pool *pool, const struct tdma_request *request)
{
	struct tdma_run run;
	u32 from = 0;

	lockdep_assert_held(&pool->lock);

	while (tdma_request_find_run(pool, request, from, tdma_first_unreclaimable, &run)) {
		u32 stopped_at = tdma_reclaim_run(pool, run);

		if (stopped_at == tdma_run_end(run))
			return true;
		from = stopped_at + 1;
	}
	return false;
}
