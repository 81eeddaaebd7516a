// SPDX-License-Identifier: GPL-2.0-only
/* Making, finding and destroying pools. */
#include <linux/bitmap.h>
#include <linux/nospec.h>
#include <linux/slab.h>

#include "core/account.h"
#include "core/reclaim.h"
#include "core/pool.h"
#include "core/quarantine.h"
#include "core/zeroing.h"
#include "mem/params.h"

/* Written only at load and unload, when no interface is published. */
static struct tdma_pool *tdma_pools[TDMA_MAX_POOLS];

static void tdma_pool_free(struct tdma_pool *pool)
{
	bitmap_free(pool->dirty);
	kvfree(pool->granules);
	kvfree(pool->buddy.nodes);
	kfree(pool);
}

static struct tdma_pool *tdma_pool_alloc(u32 granules)
{
	struct tdma_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return NULL;
	pool->buddy.nodes = kvmalloc_array(tdma_buddy_nodes_needed(granules),
					   sizeof(*pool->buddy.nodes), GFP_KERNEL);
	pool->granules = kvcalloc(granules, sizeof(*pool->granules), GFP_KERNEL);
	pool->dirty = bitmap_zalloc(granules, GFP_KERNEL);
	if (!pool->buddy.nodes || !pool->granules || !pool->dirty) {
		tdma_pool_free(pool);
		return NULL;
	}
	return pool;
}

static int tdma_pool_create(unsigned int id)
{
	struct tdma_region region = {};
	struct tdma_pool *pool;
	struct tdma_spec spec;
	int err;

	err = tdma_params_read(id, &spec);
	if (err)
		return err;
	err = tdma_region_reserve(&region, &spec);
	if (err)
		return err;
	pool = tdma_pool_alloc(region.granules);
	if (!pool) {
		tdma_region_release(&region);
		return tdma_refuse(&spec, -ENOMEM, "its tables do not fit in memory; ask for less");
	}

	pool->id = id;
	pool->region = region;
	pool->count[TDMA_GRANULE_FREE] = region.granules;
	pool->default_quota = TDMA_NO_QUOTA;
	mutex_init(&pool->lock);
	init_waitqueue_head(&pool->waiters);
	xa_init_flags(&pool->clients, XA_FLAGS_ALLOC1);
	xa_init(&pool->accounts);
	tdma_buddy_init(&pool->buddy, pool->buddy.nodes, region.pfn >> TDMA_GRANULE_ORDER,
			region.granules);
	tdma_quarantine_start(pool);
	tdma_scrub_start(pool);
	tdma_pools[id] = pool;
	return 0;
}

static void tdma_pool_destroy(struct tdma_pool *pool)
{
	tdma_quarantine_stop(pool);
	tdma_scrub_stop(pool);

	/* Only a forced unload gets here with memory in use. A leak is then the lesser evil. */
	if (WARN_ON(pool->count[TDMA_GRANULE_FREE] + pool->count[TDMA_GRANULE_RETIRED] !=
		    pool->region.granules))
		return;

	tdma_accounts_destroy(pool);
	xa_destroy(&pool->clients);
	mutex_destroy(&pool->lock);
	tdma_region_release(&pool->region);
	tdma_pool_free(pool);
}

/* Make every pool that the parameters ask for, or none. */
int tdma_pools_create(void)
{
	int pools = tdma_params_count_pools();
	int id, err;

	if (pools < 0)
		return pools;
	for (id = 0; id < pools; id++) {
		err = tdma_pool_create(id);
		if (err) {
			tdma_pools_destroy();
			return err;
		}
	}
	return 0;
}

void tdma_pools_destroy(void)
{
	unsigned int id;

	for (id = 0; tdma_pool_by_id(id); id++)
		tdma_pool_destroy(tdma_pools[id]);
}

/* Ids count up from 0 without a gap. Past the last, return NULL. */
struct tdma_pool *tdma_pool_by_id(unsigned long id)
{
	return id < TDMA_MAX_POOLS ? tdma_pools[array_index_nospec(id, TDMA_MAX_POOLS)] : NULL;
}

void tdma_pool_read_stats(struct tdma_pool *pool, struct tdma_pool_stats *stats)
{
	u32 dirty = 0, idle = 0, i;

	lockdep_assert_held(&pool->lock);

	for (i = 0; i < pool->region.granules; i++) {
		dirty += pool->granules[i].state == TDMA_GRANULE_FREE && test_bit(i, pool->dirty);
		idle += tdma_idle_marked(pool, i);
	}
	*stats = (struct tdma_pool_stats){
		.total_bytes = tdma_bytes(pool->region.granules),
		.free_bytes = tdma_bytes(pool->count[TDMA_GRANULE_FREE]),
		.dirty_bytes = tdma_bytes(dirty),
		.used_bytes = tdma_bytes(tdma_pool_used(pool)),
		.idle_bytes = tdma_bytes(idle),
		.exported_bytes = tdma_bytes(pool->count[TDMA_GRANULE_EXPORTED]),
		.quarantined_bytes = tdma_bytes(pool->count[TDMA_GRANULE_QUARANTINED]),
		.retired_bytes = tdma_bytes(pool->count[TDMA_GRANULE_RETIRED]),
		.largest_free_bytes = tdma_bytes(tdma_buddy_longest(&pool->buddy)),
		.peak_used_bytes = tdma_bytes(pool->peak_used),
		.allocations = pool->allocations,
		.failures = pool->failures,
		.clients = pool->nr_clients,
	};
}
