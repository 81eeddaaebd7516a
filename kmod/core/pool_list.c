// SPDX-License-Identifier: GPL-2.0-only
/*
 * The list of pools, indexed by id. It may have gaps. It holds one reference to
 * each pool, so a pool that is found here is alive.
 */
#include <linux/nospec.h>
#include <linux/spinlock.h>

#include "core/pool_list.h"

static DEFINE_SPINLOCK(tdma_pools_lock);	/* protects tdma_pools[] */
static struct tdma_pool *tdma_pools[TDMA_MAX_POOLS];

static void tdma_pools_set(unsigned int id, struct tdma_pool *pool)
{
	spin_lock(&tdma_pools_lock);
	tdma_pools[id] = pool;
	spin_unlock(&tdma_pools_lock);
}

void tdma_pools_add(struct tdma_pool *pool)
{
	tdma_pools_set(pool->id, pool);
}

void tdma_pools_remove(struct tdma_pool *pool)
{
	tdma_pools_set(pool->id, NULL);
}

/* Get the pool with the lowest id from @first_id to @last_id. */
struct tdma_pool *tdma_pools_get_first(u32 first_id, u32 last_id)
{
	struct tdma_pool *pool = NULL;
	u32 id;

	spin_lock(&tdma_pools_lock);
	for (id = first_id; !pool && id <= last_id && id < TDMA_MAX_POOLS; id++)
		pool = tdma_pools[array_index_nospec(id, TDMA_MAX_POOLS)];
	if (pool)
		tdma_pool_get(pool);
	spin_unlock(&tdma_pools_lock);
	return pool;
}

/* For a loop over all pools, in order of id. Start with NULL, and put @pool if you leave early. */
struct tdma_pool *tdma_pools_put_and_get_next(struct tdma_pool *pool)
{
	u32 next_id = 0;

	if (pool) {
		next_id = pool->id + 1;
		tdma_pool_put(pool);
	}
	return tdma_pools_get_first(next_id, U32_MAX);
}
