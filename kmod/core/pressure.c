// SPDX-License-Identifier: GPL-2.0-only
/*
 * Answering the system's calls for memory, from the excess of scattered pools. There are
 * three degrees:
 *
 *   the node reclaims, but has page cache   what has not been used lately goes back
 *   the node is short                       free, then idle granules go back until it is not
 *   the OOM killer is about to run          all of them go back, on every node
 *
 * The shrinker alone would not do: it gives up when a pool's lock is taken.
 */
#include <linux/oom.h>

#include "compat.h"
#include "core/pool_list.h"
#include "core/pressure.h"
#include "core/sweep.h"
#include "mem/spare.h"

/* A short node gets an eighth of a pool's excess at a time, and at least this many granules. */
#define TDMA_LEAST_SWEEP	16U

/* Reclaim calls often, and a sweep that finds nothing has read the whole table. */
#define TDMA_RETRY_AFTER	(HZ / 50)

static u32 tdma_excess_on(const struct tdma_pool *pool, int node)
{
	if (!tdma_pool_scattered(pool) || (node != NUMA_NO_NODE && node != pool->region.node))
		return 0;
	return tdma_pool_excess(pool);
}

/* In pages. It is an upper bound, since only a sweep finds out what is idle. */
static unsigned long tdma_shrinker_count(struct shrinker *shrinker, struct shrink_control *control)
{
	struct tdma_pool *pool = NULL;
	unsigned long granules = 0;

	while ((pool = tdma_pools_put_and_get_next(pool)))
		granules += tdma_excess_on(pool, control->nid);
	return granules * TDMA_GRANULE_PAGES;
}

static u32 tdma_shrink_pool(struct tdma_pool *pool, u32 excess)
{
	u32 returned;

	if (!tdma_node_is_short(pool->region.node)) {
		tdma_sweep_stale_later(pool);
		return 0;
	}
	if (time_is_after_jiffies(READ_ONCE(pool->next_short_sweep)))
		return 0;
	returned = tdma_sweep_for_reclaim(pool, max(excess / 8, TDMA_LEAST_SWEEP));
	if (!returned)
		WRITE_ONCE(pool->next_short_sweep, jiffies + TDMA_RETRY_AFTER);
	return returned;
}

static unsigned long tdma_shrinker_scan(struct shrinker *shrinker, struct shrink_control *control)
{
	struct tdma_pool *pool = NULL;
	unsigned long pages = 0;

	while ((pool = tdma_pools_put_and_get_next(pool))) {
		u32 excess = tdma_excess_on(pool, control->nid);

		if (excess)
			pages += tdma_shrink_pool(pool, excess) * TDMA_GRANULE_PAGES;
	}
	if (!pages)
		return SHRINK_STOP;
	control->nr_scanned = pages;
	mm_account_reclaimed_pages(pages);
	return pages;
}

/* No seeks, so that the kernel asks at every priority. It is the scan that decides. */
static struct shrinker tdma_shrinker_model = {
	.count_objects = tdma_shrinker_count,
	.scan_objects = tdma_shrinker_scan,
	.flags = SHRINKER_NUMA_AWARE,
};

static struct shrinker *tdma_shrinker;

/*
 * Memory that went back since the last call counts too: the allocation may have failed just
 * before another processor's shrinker finished. That costs one more try at most.
 */
static int tdma_before_oom(struct notifier_block *block, unsigned long unused, void *data)
{
	struct tdma_pool *pool = NULL;
	unsigned long *freed = data;

	while ((pool = tdma_pools_put_and_get_next(pool))) {
		if (tdma_excess_on(pool, NUMA_NO_NODE))
			*freed += tdma_sweep_for_oom(pool) * TDMA_GRANULE_PAGES;
		*freed += xchg(&pool->gave_back, false);
	}
	return NOTIFY_OK;
}

static struct notifier_block tdma_oom_listener = {
	.notifier_call = tdma_before_oom,
};

int tdma_pressure_register(void)
{
	int err;

	tdma_shrinker = tdma_shrinker_add(&tdma_shrinker_model);
	if (!tdma_shrinker)
		return -ENOMEM;
	err = register_oom_notifier(&tdma_oom_listener);
	if (err)
		shrinker_free(tdma_shrinker);
	return err;
}

/* Both wait for calls that are in progress. */
void tdma_pressure_unregister(void)
{
	unregister_oom_notifier(&tdma_oom_listener);
	shrinker_free(tdma_shrinker);
}
