// SPDX-License-Identifier: GPL-2.0-only
/*
 * Zeroing dirty granules, without the pool's lock. A granule's dirty bit is set
 * when it becomes free, and cleared under its folio lock by whoever zeroes it: the
 * pool's worker, or an allocation that gets there first. A granule is granted only
 * once its bit is clear, so the worker never zeroes one that is in use.
 */
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "core/zeroing.h"

static void tdma_zero_if_dirty(struct tdma_pool *pool, u32 slot)
{
	struct folio *folio = tdma_region_folio(&pool->region, slot);
	unsigned int i;

	lockdep_assert_not_held(&pool->lock);

	folio_lock(folio);
	if (test_bit_acquire(slot, pool->dirty)) {
		/* Touching a poisoned page could be fatal, and its granule is never granted. */
		for (i = 0; i < TDMA_GRANULE_PAGES; i++)
			if (!PageHWPoison(folio_page(folio, i)))
				clear_highpage(folio_page(folio, i));
		/* Otherwise arm64 would keep the last holder's code in the instruction cache. */
		flush_dcache_folio(folio);
		clear_bit(slot, pool->dirty);
	}
	folio_unlock(folio);
	cond_resched();
}

static void tdma_zeroing_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, zeroing_work);
	unsigned long slot;

	for_each_set_bit(slot, pool->dirty, pool->nr_slots)
		tdma_zero_if_dirty(pool, slot);
}

static void tdma_zeroing_queue(struct tdma_pool *pool)
{
	queue_work_node(pool->region.node, system_dfl_wq, &pool->zeroing_work);
}

/* All of a new pool is dirty, because its memory still has its previous contents. */
void tdma_zeroing_start(struct tdma_pool *pool)
{
	INIT_WORK(&pool->zeroing_work, tdma_zeroing_worker);
	bitmap_set(pool->dirty, 0, pool->nr_slots);
	tdma_zeroing_queue(pool);
}

/*
 * Only for a pool that is being destroyed: the dirty bits are dropped, so that the
 * worker ends early. The page allocator does not expect freed pages to be zeroed.
 */
void tdma_zeroing_stop(struct tdma_pool *pool)
{
	u32 slot;

	for (slot = 0; slot < pool->nr_slots; slot++)
		clear_bit(slot, pool->dirty);
	cancel_work_sync(&pool->zeroing_work);
}

/* Mark a granule that has just become free as dirty, and queue the worker. */
void tdma_zero_later(struct tdma_pool *pool, u32 slot)
{
	lockdep_assert_held(&pool->lock);

	/*
	 * After an aborted allocation, the worker may be zeroing this granule now, and
	 * will clear the bit. That is safe, because nobody has written to it since.
	 */
	set_bit(slot, pool->dirty);
	tdma_zeroing_queue(pool);
}

/* Zero what is still dirty in a pending run. The worker goes up, so go down to share the work. */
int tdma_zero_now(struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot = tdma_run_end(run);

	while (slot-- > run.first) {
		if (fatal_signal_pending(current))
			return -EINTR;
		tdma_zero_if_dirty(pool, slot);
	}
	return 0;
}
