// SPDX-License-Identifier: GPL-2.0-only
/*
 * The list of pools, indexed by id. It may have gaps. It holds one reference to
 * each pool, so a pool that is found here is alive. To destroy a pool, remove it
 * from the list, wait for the other references to go, stop its workers and free it.
 */
#include <linux/nospec.h>
#include <linux/spinlock.h>

#include "core/low_memory.h"
#include "core/pool_list.h"
#include "core/quarantine.h"
#include "core/user.h"
#include "core/zeroing.h"
#include "mem/params.h"
#include "mem/reserve.h"

static_assert(TDMA_MAX_POOL_SIZE / TDMA_GRANULE_SIZE <= TDMA_BUDDY_MAX_SIZE);

static DEFINE_SPINLOCK(tdma_pools_lock);	/* protects tdma_pools[] */
static struct tdma_pool *tdma_pools[TDMA_MAX_POOLS];

static void tdma_pools_set(unsigned int id, struct tdma_pool *pool)
{
	spin_lock(&tdma_pools_lock);
	tdma_pools[id] = pool;
	spin_unlock(&tdma_pools_lock);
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

static int tdma_pool_create(const struct tdma_spec *spec)
{
	struct tdma_region region = {};
	struct tdma_pool *pool;
	int err;

	err = tdma_region_reserve(&region, spec);
	if (err)
		return err;
	pool = tdma_pool_alloc(spec->id, &region);
	if (IS_ERR(pool)) {
		tdma_region_release(&region);
		return tdma_refuse(spec, PTR_ERR(pool),
				   "its tables do not fit in memory; ask for less");
	}

	tdma_quarantine_start(pool);
	tdma_low_memory_start(pool);
	tdma_zeroing_start(pool);
	/* The list takes over the pool's first reference. */
	tdma_pools_set(pool->id, pool);
	return 0;
}

/* The quarantine's worker queues zeroing, so it stops first. */
static void tdma_pool_stop_workers(struct tdma_pool *pool)
{
	tdma_quarantine_stop(pool);
	tdma_low_memory_stop(pool);
	tdma_zeroing_stop(pool);
}

static bool tdma_pool_in_use(struct tdma_pool *pool)
{
	bool in_use;
	u32 unused;

	mutex_lock(&pool->lock);
	unused = pool->count[TDMA_GRANULE_FREE] + pool->count[TDMA_GRANULE_RETIRED];
	in_use = pool->nr_holders || unused != pool->capacity;
	mutex_unlock(&pool->lock);
	return in_use;
}

/* Consumes the caller's reference. */
static void tdma_pool_destroy(struct tdma_pool *pool)
{
	tdma_pools_set(pool->id, NULL);
	tdma_pool_put(pool);	/* the list's */

	/* Only a forced unload gets here with the pool in use. Leak it, and do not wait forever. */
	if (WARN_ON(tdma_pool_in_use(pool))) {
		tdma_pool_stop_workers(pool);
		return;
	}

	tdma_pool_put(pool);
	wait_for_completion(&pool->unreferenced);
	tdma_pool_stop_workers(pool);
	tdma_users_destroy(pool);
	tdma_region_release(&pool->region);
	tdma_pool_free(pool);
}

/* Create every pool that the module's parameters ask for, or none. */
int tdma_pools_create(void)
{
	int pools = tdma_params_count_pools();
	struct tdma_spec spec;
	int id, err;

	if (pools < 0)
		return pools;
	for (id = 0; id < pools; id++) {
		err = tdma_params_read(id, &spec) ?: tdma_pool_create(&spec);
		if (err) {
			tdma_pools_destroy();
			return err;
		}
	}
	return 0;
}

void tdma_pools_destroy(void)
{
	struct tdma_pool *pool;

	while ((pool = tdma_pools_get_first(0, U32_MAX)))
		tdma_pool_destroy(pool);
}
