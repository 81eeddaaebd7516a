/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A pool's state and statistics, on which the rest of core/ is built.
 *
 * Terms
 *   granule     2 MiB of memory: one folio, and the unit of allocation
 *   pool        the granules behind one /dev/tdmaN, with a table that describes them
 *   slot        an index into that table. Only mem/ knows a slot's address.
 *   run         granules in consecutive slots
 *   holder      what granules are granted to. It has an address space, which maps them.
 *   client      the holder that one open() of /dev/tdmaN creates
 *   file        the holder behind a regular file of tdmafs, or an anonymous one
 *   window      a client's mapping of the whole pool, in which only its own granules work
 *   account     who pays for a holder: a user and a cgroup, each of which may have a quota
 *   idle        owned, but marked by its holder as one that the kernel may take back
 *   headroom    free granules behind a file that has moved, which other requests take last
 *   dirty       not zeroed since it was last used
 *   export      a dma-buf made of a run
 *   quarantine  where a freed granule waits until nothing pins it
 *
 * Lifetimes
 *   pool     until its last reference is put. The list of pools has one, and so has
 *            each holder, export, mount, active account and lookup by id.
 *   client   from open() until its last descriptor and mapping are gone
 *   file     until its inode is evicted: its last name, descriptor and mapping are gone
 *   export   until its dma-buf is released, which may be after its holder has gone
 *   account  while it is active (it has a holder or a granule) or has its own quota.
 *            An active account also holds a reference to the module.
 *
 * Lock order
 *   a file's i_rwsem
 *     mmap_lock
 *       file->map_lock
 *         pool->lock
 *           one of: a folio's lock, a holder's i_mmap_rwsem, tdma_event_lock,
 *           the event notifier's lock
 *
 * pool->lock protects the pool, its table, its holders and its accounts. Nothing
 * touches user memory under it, and a fault never takes it. A granule's folio lock
 * protects folio->mapping, by which a fault checks ownership, and is held while the
 * granule is zeroed. tdma_pools_lock and an export's lock nest with none of these.
 *
 * With CONFIG_DEBUG_VM, the tdma_*_assert_valid() functions check the invariants
 * that are stated beside each struct. Those hold whenever pool->lock is free.
 */
#ifndef TDMA_POOL_H
#define TDMA_POOL_H

#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "core/buddy.h"
#include "mem/region.h"

/* Both belong to higher layers. This one stores pointers to them, and never follows those. */
struct tdma_account;
struct tdma_holder;

/**
 * enum tdma_granule_state - What a granule is being used for.
 * @TDMA_GRANULE_FREE: in the buddy allocator, and perhaps still dirty
 * @TDMA_GRANULE_PENDING: taken for an allocation that has not yet been committed
 * @TDMA_GRANULE_OWNED: its holder can map it
 * @TDMA_GRANULE_EXPORTED: freed, but a dma-buf still uses it
 * @TDMA_GRANULE_QUARANTINED: freed, but something still has a reference to its folio
 * @TDMA_GRANULE_RETIRED: it has a poisoned page, and is never used again
 * @TDMA_GRANULE_STATES: the number of states
 */
enum tdma_granule_state {
	TDMA_GRANULE_FREE,
	TDMA_GRANULE_PENDING,
	TDMA_GRANULE_OWNED,
	TDMA_GRANULE_EXPORTED,
	TDMA_GRANULE_QUARANTINED,
	TDMA_GRANULE_RETIRED,
	TDMA_GRANULE_STATES,
};

/**
 * struct tdma_granule - One entry of a pool's table. granule.c changes its state.
 * @holder: who allocated it, or NULL once it is free or that holder is gone
 * @account: who is charged for it
 * @idle_bitmap: its holder's, while it is owned by a holder that has one
 * @quarantined_at: when it entered quarantine, in jiffies; 0 once that was reported
 * @index: its offset in its holder, in granules, from the time that it is granted.
 *	This is also its bit in @idle_bitmap. It need not equal its slot.
 * @exports: the number of dma-bufs that use it
 * @state: see enum tdma_granule_state
 *
 * Invariants:
 *   account == NULL             <=>  state is FREE or RETIRED
 *   account == NULL              =>  holder == NULL
 *   state is PENDING or OWNED    =>  holder != NULL
 *   state is not OWNED           =>  idle_bitmap == NULL
 *   state is not OWNED           =>  (exports > 0) == (state is EXPORTED)
 *   state is OWNED               =>  its bit in pool->dirty is clear
 */
struct tdma_granule {
	struct tdma_holder *holder;
	struct tdma_account *account;
	unsigned long *idle_bitmap;
	unsigned long quarantined_at;
	u32 index;
	unsigned int exports;
	enum tdma_granule_state state;
};

/* The granules in slots @first to @first + @count - 1 of one pool. */
struct tdma_run {
	u32 first;
	u32 count;
};

/**
 * struct tdma_pool - The memory behind one /dev/tdmaN.
 * @id: the N
 * @refs: see "Lifetimes" above
 * @unreferenced: completed by the last put, to wake the pool's destroyer
 * @region: its memory
 * @nr_slots: the length of @granules, and the number of bits in @dirty
 * @capacity: the number of granules that it has, in any state
 * @lock: see "Lock order" above
 * @buddy: finds free runs
 * @preferred: the same, less files' headroom, and so the first place to search
 * @granules: the table, indexed by slot
 * @count: the number of granules in each state
 * @dirty: a bitmap of the granules that must be zeroed before they are granted
 * @zeroing_work: zeroes them in the background
 * @quarantine_work: frees quarantined granules that are no longer pinned
 * @last_quarantined: when a granule last entered quarantine, in jiffies
 * @low_memory_work: checks whether the pool is low on memory
 * @low_memory: a low-memory event was logged, and the pool has not recovered since
 * @waiters: allocations that wait for memory or quota
 * @holders: indexed by id
 * @next_holder_id: ids are not reused until they wrap
 * @nr_holders: the number of entries in @holders
 * @nr_files: how many of those are files. The rest are clients.
 * @file_granules: how many of the pending and owned granules are files'
 * @accounts: indexed by uid
 * @default_quota: in bytes, for each user that has no quota of its own
 * @unprivileged_phys: any client may ask for physical addresses
 * @peak_used: the highest value that tdma_pool_used() has had
 * @allocations: the number of requests that were granted
 * @failures: the number that were refused for lack of memory or quota
 *
 * A pool has three sizes: @nr_slots bounds a walk of the table,
 * tdma_pool_window_size() bounds a client's offsets, and @capacity bounds what can
 * be allocated. They agree as long as every slot is filled, as it is at present.
 *
 * Invariants:
 *   count[s] == the number of entries in @granules whose state is s
 *   the sum of count[] == capacity <= nr_slots
 *   a slot is free in @buddy  <=>  its state is FREE
 *   a slot is free in @preferred  =>  its state is FREE
 *   file_granules <= count[PENDING] + count[OWNED] <= peak_used <= nr_slots
 */
struct tdma_pool {
	unsigned int id;
	refcount_t refs;
	struct completion unreferenced;
	struct tdma_region region;
	u32 nr_slots;
	u32 capacity;
	struct mutex lock; /* the order is at the top of this file */
	struct tdma_buddy buddy;
	struct tdma_buddy preferred;
	struct tdma_granule *granules;
	u32 count[TDMA_GRANULE_STATES];
	unsigned long *dirty;
	struct work_struct zeroing_work;
	struct delayed_work quarantine_work;
	unsigned long last_quarantined;
	struct delayed_work low_memory_work;
	bool low_memory;
	wait_queue_head_t waiters;
	struct xarray holders;
	u32 next_holder_id;
	u32 nr_holders;
	u32 nr_files;
	u32 file_granules;
	struct xarray accounts;
	u64 default_quota;
	bool unprivileged_phys;
	u32 peak_used;
	u64 allocations;
	u64 failures;
};

/* A snapshot of a pool's counters. Documentation/ABI/ describes each. */
struct tdma_pool_stats {
	u64 total_bytes;
	u64 free_bytes;
	u64 dirty_bytes;
	u64 used_bytes;
	u64 idle_bytes;
	u64 file_bytes;
	u64 exported_bytes;
	u64 quarantined_bytes;
	u64 retired_bytes;
	u64 largest_free_bytes;
	u64 peak_used_bytes;
	u64 allocations;
	u64 failures;
	u64 clients;
};

static inline u32 tdma_run_end(struct tdma_run run)
{
	return run.first + run.count;
}

/* In bytes. A window has room for every slot. */
static inline u64 tdma_pool_window_size(const struct tdma_pool *pool)
{
	return tdma_bytes(pool->nr_slots);
}

static inline u32 tdma_pool_used(const struct tdma_pool *pool)
{
	return pool->count[TDMA_GRANULE_PENDING] + pool->count[TDMA_GRANULE_OWNED];
}

/* Only a hint: userspace can change the bit at any time. */
static inline bool tdma_slot_is_idle(const struct tdma_pool *pool, u32 slot)
{
	const struct tdma_granule *granule = &pool->granules[slot];

	lockdep_assert_held(&pool->lock);

	return granule->idle_bitmap && test_bit(granule->index, granule->idle_bitmap);
}

struct tdma_pool *tdma_pool_alloc(unsigned int id, const struct tdma_region *region);
void tdma_pool_free(struct tdma_pool *pool);
struct tdma_pool *tdma_pool_get(struct tdma_pool *pool);
void tdma_pool_put(struct tdma_pool *pool);
void tdma_pool_read_stats(const struct tdma_pool *pool, struct tdma_pool_stats *stats);
void tdma_pool_assert_valid(const struct tdma_pool *pool);

#endif /* TDMA_POOL_H */
