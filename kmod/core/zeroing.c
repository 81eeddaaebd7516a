// SPDX-License-Identifier: GPL-2.0-only
/*
 * Zeroing dirty granules, without the pool's lock. A granule's dirty bit is set
 * as it becomes free, and cleared under its folio lock by whoever zeroes it.
 * Only a granule whose bit is clear is granted, so the worker cannot zero one
 * that is in use.
 */
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "core/pool.h"
#include "core/zeroing.h"

static void tdma_scrub_granule(struct tdma_pool *pool, u32 index)
{
	struct folio *folio = tdma_region_folio(&pool->region, index);
	unsigned int i;

	folio_lock(folio);
	if (test_bit_acquire(index, pool->dirty)) {
		/* Touching a poisoned page could be fatal, and its granule is never granted. */
		for (i = 0; i < TDMA_GRANULE_PAGES; i++)
			if (!PageHWPoison(folio_page(folio, i)))
				clear_highpage(folio_page(folio, i));
		/* Or arm64 would leave the last owner's code in the instruction cache. */
		flush_dcache_folio(folio);
		clear_bit(index, pool->dirty);
	}
	folio_unlock(folio);
	cond_resched();
}

static void tdma_scrub_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, scrub_work);
	unsigned long index;

	for_each_set_bit(index, pool->dirty, pool->region.granules)
		tdma_scrub_granule(pool, index);
}

static void tdma_scrub_wake(struct tdma_pool *pool)
{
	queue_work_node(pool->region.node, system_dfl_wq, &pool->scrub_work);
}

/* A new region holds whatever was there before. */
void tdma_scrub_start(struct tdma_pool *pool)
{
	INIT_WORK(&pool->scrub_work, tdma_scrub_worker);
	bitmap_set(pool->dirty, 0, pool->region.granules);
	tdma_scrub_wake(pool);
}

/* What is still dirty stays so: the page allocator promises nobody zeroes. */
void tdma_scrub_stop(struct tdma_pool *pool)
{
	u32 i;

	for (i = 0; i < pool->region.granules; i++)
		clear_bit(i, pool->dirty);
	cancel_work_sync(&pool->scrub_work);
}

void tdma_scrub_later(struct tdma_pool *pool, u32 index)
{
	/* After a withdrawn promise the worker may be at it still, but nobody has written. */
	set_bit(index, pool->dirty);
	tdma_scrub_wake(pool);
}

/* Zero what the worker has yet to. It goes upwards, so share the job by going down. */
int tdma_scrub_now(struct tdma_pool *pool, struct tdma_run run)
{
	u32 i = tdma_run_end(run);

	while (i-- > run.first) {
		if (fatal_signal_pending(current))
			return -EINTR;
		tdma_scrub_granule(pool, i);
	}
	return 0;
}
