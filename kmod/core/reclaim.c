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
#include <linux/pagemap.h>

#include "core/granule.h"
#include "core/reclaim.h"
#include "core/trace.h"

/* Reclaiming a pinned or exported granule would not make it free. */
static bool tdma_reclaimable(const struct tdma_pool *pool, u32 slot)
{
	return tdma_slot_is_idle(pool, slot) && !pool->granules[slot].exports &&
	       !folio_maybe_dma_pinned(tdma_region_folio(&pool->region, slot));
}

bool tdma_available_or_reclaimable(const struct tdma_pool *pool, u32 slot)
{
	return tdma_slot_is_available(pool, slot) || tdma_reclaimable(pool, slot);
}

static bool tdma_clear_idle_bit(struct tdma_granule *granule)
{
	return test_and_clear_bit(granule->index, granule->idle_bitmap);
}

static void tdma_revoke_idle(struct tdma_pool *pool, u32 slot)
{
	struct tdma_holder *holder = pool->granules[slot].holder;
	struct tdma_run one = { slot, 1 };

	trace_tdma_reclaim(holder, &one);
	tdma_run_revoke(holder, one);
}

/* Revoke the granule if it is idle, and return whether it was. It may go to quarantine. */
bool tdma_reclaim_slot(struct tdma_pool *pool, u32 slot)
{
	if (!tdma_reclaimable(pool, slot) || !tdma_clear_idle_bit(&pool->granules[slot]))
		return false;
	tdma_revoke_idle(pool, slot);
	return true;
}

/*
 * The same, for memory reclaim, which a fault can enter with the folio locked. Once the folio
 * has no mapping, a fault holds that lock only to see so. Revoking may then wait for it.
 */
bool tdma_reclaim_slot_nowait(struct tdma_pool *pool, u32 slot)
{
	struct folio *folio = tdma_region_folio(&pool->region, slot);
	bool won;

	if (!tdma_reclaimable(pool, slot) || !folio_trylock(folio))
		return false;
	won = tdma_clear_idle_bit(&pool->granules[slot]);
	if (won)
		WRITE_ONCE(folio->mapping, NULL);
	folio_unlock(folio);
	if (won)
		tdma_revoke_idle(pool, slot);
	return won;
}

/* Return the first slot that is neither available nor idle any more, or the end of @run. */
static u32 tdma_reclaim_run(struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot, taken = 0;

	for (slot = run.first; slot < tdma_run_end(run); slot++) {
		tdma_pool_breathe(pool, slot - run.first, TDMA_READ_BATCH);
		if (tdma_slot_is_available(pool, slot))
			continue;
		if (!tdma_reclaim_slot(pool, slot))
			break;
		/* Seldom, since another request may take what is free by then. */
		tdma_pool_breathe(pool, ++taken, 16 * TDMA_FREE_BATCH);
	}
	return slot;
}

/*
 * Find the lowest run that suits @request and is all available or idle, and revoke its idle
 * granules. Return whether there was one. Some of it may have gone to quarantine.
 */
bool tdma_reclaim(struct tdma_pool *pool, const struct tdma_request *request)
{
	struct tdma_run run;
	u32 from = 0;

	lockdep_assert_held(&pool->lock);

	while (tdma_request_find_run(pool, request, from, tdma_available_or_reclaimable, &run)) {
		u32 stopped_at = tdma_reclaim_run(pool, run);

		if (stopped_at == tdma_run_end(run))
			return true;
		from = stopped_at + 1;
	}
	return false;
}

/* Revoke @count idle granules, wherever they lie, if there are so many. Returns whether any was. */
bool tdma_reclaim_any(struct tdma_pool *pool, u32 count)
{
	u32 found = 0, taken = 0, slot;

	for (slot = 0; slot < pool->end && found < count; slot++) {
		tdma_pool_breathe(pool, slot, TDMA_READ_BATCH);
		found += tdma_reclaimable(pool, slot);
	}
	for (slot = 0; slot < pool->end && found == count && taken < count; slot++) {
		tdma_pool_breathe(pool, slot, TDMA_READ_BATCH);
		if (tdma_reclaim_slot(pool, slot))
			tdma_pool_breathe(pool, ++taken, TDMA_FREE_BATCH);
	}
	return taken;
}
