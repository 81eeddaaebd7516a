// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating and destroying pools. To destroy one, close it to new holders, remove it from
 * the list, wait for the other references to go, stop its workers and free it.
 */
#include <linux/crash_dump.h>

#include "core/lifecycle.h"
#include "core/low_memory.h"
#include "core/pool_list.h"
#include "core/quarantine.h"
#include "core/supply.h"
#include "core/sweep.h"
#include "core/user.h"
#include "core/zeroing.h"
#include "mem/params.h"

static_assert(TDMA_MAX_POOL_SIZE / TDMA_GRANULE_SIZE <= TDMA_BUDDY_MAX_SIZE);

/* Returns the only reference to a pool that is not in the list yet. */
struct tdma_pool *tdma_pool_create(const struct tdma_spec *spec)
{
	struct tdma_pool *pool = tdma_pool_alloc(spec);

	if (IS_ERR(pool))
		return pool;
	tdma_quarantine_start(pool);
	tdma_low_memory_start(pool);
	tdma_supply_start(pool);
	tdma_sweep_start(pool);
	tdma_zeroing_start(pool);
	return pool;
}

/* A sweep can queue the quarantine's worker, and most of them queue zeroing. */
static void tdma_pool_stop_workers(struct tdma_pool *pool)
{
	tdma_supply_stop(pool);
	tdma_sweep_stop(pool);
	tdma_quarantine_stop(pool);
	tdma_low_memory_stop(pool);
	tdma_zeroing_stop(pool);
}

/* Refuse new holders and mounts for good, or fail with -EBUSY if it is in use. */
int tdma_pool_close(struct tdma_pool *pool, const struct tdma_spec *spec)
{
	int err = 0;

	mutex_lock(&pool->lock);
	tdma_quarantine_free_unpinned(pool);
	if (pool->nr_holders || pool->nr_mounts || pool->nr_exports ||
	    pool->count[TDMA_GRANULE_QUARANTINED])
		err = tdma_refuse(spec, -EBUSY,
				  "it is in use (clients: %u, files: %u, mounts: %u, exports: %u, freed but pinned: %lluM)",
				  pool->nr_holders - pool->nr_files, pool->nr_files,
				  pool->nr_mounts, pool->nr_exports,
				  tdma_mib(pool->count[TDMA_GRANULE_QUARANTINED]));
	pool->dying = !err;
	mutex_unlock(&pool->lock);
	return err;
}

/* The pool is closed or was never listed, and is in no list. Consumes the first reference. */
void tdma_pool_destroy(struct tdma_pool *pool)
{
	tdma_pool_put(pool);
	wait_for_completion(&pool->unreferenced);
	tdma_pool_stop_workers(pool);
	tdma_users_destroy(pool);
	tdma_pool_free(pool);
}

static int tdma_pools_create_one(unsigned int id)
{
	struct tdma_pool *pool;
	struct tdma_spec spec;
	int err = tdma_params_read(id, &spec);

	if (err)
		return err;
	pool = tdma_pool_create(&spec);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	tdma_pools_add(pool);
	return 0;
}

/* Create every pool that the module's parameters ask for, or none. */
int tdma_pools_create(void)
{
	int pools, id, err;

	/* That kernel needs its little memory, and an error would fail its module loading. */
	if (is_kdump_kernel()) {
		pr_info("this is a kdump kernel, so no pool is made\n");
		return 0;
	}
	pools = tdma_params_count_pools();
	err = min(pools, 0);
	for (id = 0; id < pools && !err; id++)
		err = tdma_pools_create_one(id);
	if (err)
		tdma_pools_destroy();
	return err;
}

void tdma_pools_destroy(void)
{
	struct tdma_pool *pool;

	while ((pool = tdma_pools_get_first(0, U32_MAX))) {
		struct tdma_spec spec = { .id = pool->id };

		tdma_pools_remove(pool);
		tdma_pool_put(pool);
		/* Only a forced unload finds it in use. Leak it, and do not wait forever. */
		if (WARN_ON(tdma_pool_close(pool, &spec)))
			tdma_pool_stop_workers(pool);
		else
			tdma_pool_destroy(pool);
	}
}
