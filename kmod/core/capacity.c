// SPDX-License-Identifier: GPL-2.0-only
/*
 * Resizing a pool for the operator, while it is in use. The size is set first, and granules
 * are then added or given back one at a time. If that stops early, the size is set again,
 * to as far as it got.
 */
#include <linux/delay.h>

#include "compat.h"
#include "core/capacity.h"
#include "core/low_memory.h"
#include "core/quarantine.h"
#include "core/supply.h"
#include "core/sweep.h"
#include "mem/spare.h"

/* A granule may pass through quarantine, or become free behind a sweep. */
#define TDMA_SHRINK_ATTEMPTS	3
#define TDMA_SHRINK_PAUSE_MS	20

/* Set the size to the pool's capacity, but to no less than @least and no more than @most. */
static u32 tdma_set_size(struct tdma_pool *pool, u32 least, u32 most)
{
	u32 size;

	mutex_lock(&pool->lock);
	size = clamp(pool->capacity, least, most);
	WRITE_ONCE(pool->size, size);
	WRITE_ONCE(pool->ahead, 0);
	tdma_pool_recount(pool);
	tdma_low_memory_update(pool, 0);
	tdma_pool_assert_valid(pool);
	mutex_unlock(&pool->lock);
	return size;
}

static int tdma_refuse_interrupted(const struct tdma_spec *spec, u32 size)
{
	return tdma_refuse(spec, -EINTR, "interrupted at %lluM of size=%lluM", tdma_mib(size),
			   spec->size / SZ_1M);
}

static int tdma_pool_grow(struct tdma_pool *pool, const struct tdma_spec *spec, u32 goal)
{
	u64 most = READ_ONCE(pool->capacity) + tdma_spare_granules(pool->region.node);
	u32 size = pool->size;
	int err;

	if (!tdma_pool_scattered(pool) && !TDMA_CAN_GROW_CONTIGUOUS)
		return tdma_refuse(spec, -EOPNOTSUPP,
				   "this kernel cannot grow a contiguous pool; use layout=scattered");
	if (goal > most)
		return tdma_refuse(spec, -ENOMEM,
				   "size=%lluM is more than the %lluM that node %d can spare; it stays at %lluM",
				   tdma_mib(goal), tdma_mib(most), pool->region.node,
				   tdma_mib(size));

	tdma_set_size(pool, goal, goal);
	err = tdma_supply_grow(pool, spec);
	size = tdma_set_size(pool, size, goal);
	if (size == goal)
		return 0;
	if (err == -EINTR)
		return tdma_refuse_interrupted(spec, size);
	return tdma_refuse(spec, -ENOMEM, "it got to %lluM of size=%lluM; %s", tdma_mib(size),
			   tdma_mib(goal),
			   tdma_pool_scattered(pool) ? "its node can spare no more 2M pages" :
			   "the system uses the rest of its range, which layout=scattered would not need");
}

static int tdma_refuse_in_use(struct tdma_pool *pool, const struct tdma_spec *spec)
{
	struct tdma_pool_stats stats;

	mutex_lock(&pool->lock);
	tdma_pool_read_stats(pool, &stats);
	mutex_unlock(&pool->lock);
	return tdma_refuse(spec, -EBUSY,
			   "it got to %lluM of size=%lluM; the rest is in use (clients: %lluM, files: %lluM, exports: %lluM, freed but pinned: %lluM, bad: %lluM)",
			   stats.size_bytes / SZ_1M, spec->size / SZ_1M,
			   (stats.used_bytes - stats.file_bytes) / SZ_1M, stats.file_bytes / SZ_1M,
			   stats.exported_bytes / SZ_1M, stats.quarantined_bytes / SZ_1M,
			   stats.retired_bytes / SZ_1M);
}

/* With a @goal that is its size already, a scattered pool gives back what excess it can. */
static int tdma_pool_shrink(struct tdma_pool *pool, const struct tdma_spec *spec, u32 goal)
{
	u32 size = pool->size;
	int attempt;

	tdma_set_size(pool, goal, goal);
	for (attempt = 0; attempt < TDMA_SHRINK_ATTEMPTS; attempt++) {
		mutex_lock(&pool->lock);
		tdma_quarantine_free_unpinned(pool);
		mutex_unlock(&pool->lock);
		tdma_sweep_for_operator(pool, spec);
		/* What a scattered pool grows by from here on is no failure of this call. */
		if (!tdma_pool_excess(pool))
			return 0;
		if (msleep_interruptible(TDMA_SHRINK_PAUSE_MS))
			break;
	}
	size = tdma_set_size(pool, goal, size);
	if (size == goal)
		return 0;
	return tdma_spec_interrupted(spec) ? tdma_refuse_interrupted(spec, size) :
					     tdma_refuse_in_use(pool, spec);
}

/* The spec's size has been checked against the pool's max. */
int tdma_pool_resize(struct tdma_pool *pool, const struct tdma_spec *spec)
{
	u32 goal = spec->size >> TDMA_GRANULE_SHIFT;

	if (pool->region.pgmap && goal != pool->size)
		return tdma_refuse(spec, -EOPNOTSUPP,
				   "a base= pool cannot be resized, since the kernel cannot use its range");
	return goal > pool->size ? tdma_pool_grow(pool, spec, goal) :
				   tdma_pool_shrink(pool, spec, goal);
}
