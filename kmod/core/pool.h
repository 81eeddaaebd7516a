/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A pool: one region, and the record of who holds each granule of it.
 *
 * Lifetimes
 *   pool     from load to unload
 *   client   from open() until its last descriptor and mapping are gone
 *   export   until its dma-buf is released; it needs no client
 *   account  while it has a client, a granule or a quota of its own. With either
 *            of the first two it holds the module, and so the pool.
 *
 * Lock order
 *   mmap_lock, or pool->lock, never both
 *     a granule's folio lock, or a client's i_mmap_rwsem, or tdma_event_lock
 *
 * pool->lock guards the pool and its granules, clients and accounts. Nothing
 * touches user memory under it, and a fault never takes it. A granule's folio
 * lock guards folio->mapping, which is what a fault takes for ownership, and is
 * held while the granule is zeroed. An export's own lock nests with none of these.
 */
#ifndef TDMA_POOL_H
#define TDMA_POOL_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "core/buddy.h"
#include "core/granule.h"
#include "mem/region.h"

/**
 * struct tdma_pool - The memory behind one /dev/tdmaN.
 * @id: the N
 * @region: its memory
 * @lock: see above
 * @buddy: which granules are free
 * @granules: who holds the others
 * @count: how many granules are in each state
 * @dirty: a bitmap of granules that must be zeroed before they are granted
 * @scrub_work: zeroes them
 * @quarantine_work: looks for quarantined granules that were let go
 * @last_quarantined: when one was last quarantined, in jiffies
 * @waiters: allocations that wait for memory or quota
 * @clients: by their ids
 * @next_client_id: ids are not reused until they wrap
 * @nr_clients: how many clients there are
 * @accounts: by their users
 * @default_quota: in bytes, for each user that has none of its own
 * @unprivileged_phys: whether any client may see physical addresses
 * @low: whether it was reported low on memory, and has not recovered
 * @peak_used: the most granules that clients have owned at once
 * @allocations: how many requests were granted
 * @failures: how many were refused for want of memory or quota
 */
struct tdma_pool {
	unsigned int id;
	struct tdma_region region;
	struct mutex lock; /* the order is at the top of this file */
	struct tdma_buddy buddy;
	struct tdma_granule *granules;
	u32 count[TDMA_GRANULE_STATES];
	unsigned long *dirty;
	struct work_struct scrub_work;
	struct delayed_work quarantine_work;
	unsigned long last_quarantined;
	wait_queue_head_t waiters;
	struct xarray clients;
	u32 next_client_id;
	u32 nr_clients;
	struct xarray accounts;
	u64 default_quota;
	bool unprivileged_phys;
	bool low;
	u32 peak_used;
	u64 allocations;
	u64 failures;
};

/* A pool's figures at one instant. Documentation/ABI/ describes each. */
struct tdma_pool_stats {
	u64 total_bytes;
	u64 free_bytes;
	u64 dirty_bytes;
	u64 used_bytes;
	u64 idle_bytes;
	u64 exported_bytes;
	u64 quarantined_bytes;
	u64 retired_bytes;
	u64 largest_free_bytes;
	u64 peak_used_bytes;
	u64 allocations;
	u64 failures;
	u64 clients;
};

static inline u32 tdma_pool_used(const struct tdma_pool *pool)
{
	return pool->count[TDMA_GRANULE_PROMISED] + pool->count[TDMA_GRANULE_OWNED];
}

int tdma_pools_create(void);
void tdma_pools_destroy(void);
struct tdma_pool *tdma_pool_by_id(unsigned long id);
void tdma_pool_read_stats(struct tdma_pool *pool, struct tdma_pool_stats *stats);

#endif /* TDMA_POOL_H */
