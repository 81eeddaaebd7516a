/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A pool's state and statistics, on which the rest of core/ is built.
 *
 * Terms
 *   granule     2 MiB of memory: one folio, and the unit of allocation
 *   pool        the granules behind one /dev/tdmaN, with a table that describes them
 *   slot        an index into that table. Only mem/ knows a slot's address.
 *   absent      a slot that has no granule now
 *   excess      what a scattered pool holds above its size, and gives back under pressure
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
 *            each holder, export, mount, account and lookup by id.
 *   client   from open() until its last descriptor and mapping are gone
 *   file     until its inode is evicted: its last name, descriptor and mapping are gone
 *   export   until its dma-buf is released, which may be after its holder has gone
 *   account  while it has its holder or a granule. It has a reference to the module.
 *   user     while it has an account or its own quota
 *
 * Lock order
 *   tdma_admin_lock, or a file's i_rwsem
 *     mmap_lock
 *       file->map_lock
 *         pool->lock
 *           one of: a folio's lock, a holder's i_mmap_rwsem, tdma_event_lock,
 *           the event notifier's lock, tdma_cgroups_mutex
 *             tdma_charge_lock, a spinlock
 *
 * pool->lock protects the pool, its table, its holders, accounts and users. Nothing
 * touches user memory under it, and a fault never takes it. A granule's folio lock
 * protects folio->mapping, by which a fault checks ownership. tdma_pools_lock and an
 * export's lock nest with none of these. A slot's bit in pool->zeroing is a lock too:
 * nothing is taken or allocated under it, and nobody waits for it under pool->lock.
 *
 * Memory is allocated under pool->lock and under a folio's lock, so the shrinker and the
 * OOM notifier only try those two. Long work drops pool->lock now and then, with
 * tdma_pool_breathe(). A function that does so says that it "breathes".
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
#include "mem/spec.h"

/*
 * For allocations under pool->lock. One that went to the OOM killer would keep the notifier
 * from the pool's excess, so these use the reserves, and fail instead.
 */
#define TDMA_LOCKED_GFP		(GFP_KERNEL | __GFP_HIGH | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* How many slots one hold of pool->lock may read, and how many granules it may free. */
#define TDMA_READ_BATCH		512
#define TDMA_FREE_BATCH		2

/* Both belong to higher layers. This one stores pointers to them, and never follows those. */
struct tdma_account;
struct tdma_holder;

/**
 * enum tdma_granule_state - What a granule is being used for.
 * @TDMA_GRANULE_ABSENT: the slot has no granule
 * @TDMA_GRANULE_FREE: in the buddy allocator, and perhaps still dirty
 * @TDMA_GRANULE_PENDING: taken for an allocation that has not yet been committed. In a
 *	scattered pool the slot may be unfilled, until that allocation gets it a granule.
 * @TDMA_GRANULE_OWNED: its holder can map it
 * @TDMA_GRANULE_EXPORTED: freed, but a dma-buf still uses it
 * @TDMA_GRANULE_QUARANTINED: freed, but something still has a reference to its folio
 * @TDMA_GRANULE_RETIRED: it has a poisoned page, and is never used again
 * @TDMA_GRANULE_STATES: the number of states
 */
enum tdma_granule_state {
	TDMA_GRANULE_ABSENT,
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
 * @link: in @holder's list, if it has one
 * @account: who is charged for it
 * @idle_bitmap: its holder's, while it is owned by a holder that has one
 * @since: when it became free or entered quarantine, in jiffies; 0 once that was reported
 * @index: its offset in its holder, in granules, from the time that it is granted.
 *	This is also its bit in @idle_bitmap. It need not equal its slot.
 * @exports: the number of dma-bufs that use it
 * @state: see enum tdma_granule_state
 *
 * Invariants:
 *   account == NULL             <=>  state is ABSENT, FREE or RETIRED
 *   account == NULL              =>  holder == NULL
 *   state is PENDING or OWNED    =>  holder != NULL
 *   state is not OWNED           =>  idle_bitmap == NULL
 *   state is not OWNED           =>  (exports > 0) == (state is EXPORTED)
 *   state is OWNED               =>  its bit in pool->dirty is clear
 */
struct tdma_granule {
	struct tdma_holder *holder;
	struct list_head link;
	struct tdma_account *account;
	unsigned long *idle_bitmap;
	unsigned long since;
	u32 index;
	unsigned int exports;
	enum tdma_granule_state state;
};

/* The granules in slots @first to @first + @count - 1 of one pool. */
struct tdma_run {
	u32 first;
	u32 count;
};

/* More would only wait for the node's memory bus. */
#define TDMA_MAX_ZEROERS	8

/* One of the workers that zero a pool in the background. */
struct tdma_zeroer {
	struct work_struct work;
	struct tdma_pool *pool;
};

/**
 * struct tdma_pool - The memory behind one /dev/tdmaN.
 * @id: the N
 * @refs: see "Lifetimes" above
 * @unreferenced: completed by the last put, to wake the pool's destroyer
 * @region: its memory
 * @nr_slots: the length of @granules, and the number of bits in each bitmap
 * @lock: see "Lock order" above
 * @capacity: the number of granules that it has, in any state
 * @size: the number that the operator set. A contiguous pool has exactly as many.
 * @end: every slot from here on has always been absent
 * @unfilled: the number of pending slots that have no granule yet
 * @dying: it is being destroyed, and takes no new holder or mount
 * @buddy: finds runs that can be granted: free slots, and a scattered pool's absent ones
 * @preferred: the first place to search: free slots, less files' headroom
 * @granules: the table, indexed by slot
 * @count: the number of granules in each state
 * @present: a bitmap of the slots that are not absent
 * @quarantined: a bitmap of the quarantined ones
 * @idle: how many were idle when tdma_holders_count_idle() last looked
 * @dirty: a bitmap of the granules that must be zeroed before they are granted
 * @nr_dirty: the number of bits set in it
 * @zeroing: a bit lock for each slot, held to zero its granule or to take that away
 * @zeroers: zero granules in the background
 * @nr_zeroers: how many of them may run, or 0 once they must stop
 * @ahead: how many free granules a scattered pool that is growing keeps ready
 * @ahead_work: gets those
 * @reclaimable: its free granules in excess, as last told to the node's counters
 * @stale_work: gives back the excess that has not been used lately
 * @next_stale_sweep: when that may run again, in jiffies
 * @next_short_sweep: when the shrinker may search again, after it found nothing
 * @gave_back: set if it has given memory back since the OOM notifier last ran
 * @quarantine_work: frees quarantined granules that are no longer pinned
 * @last_quarantined: when a granule last entered quarantine, in jiffies
 * @low_memory_work: checks whether the pool is low on memory
 * @low_memory: a low-memory event was logged, and the pool has not recovered since
 * @waiters: allocations that wait for memory or quota
 * @holders: indexed by id
 * @next_holder_id: ids are not reused until they wrap
 * @nr_holders: the number of entries in @holders
 * @nr_files: how many of those are files. The rest are clients.
 * @nr_mounts: the number of tdmafs filesystems over it
 * @nr_exports: the number of its dma-bufs
 * @file_granules: how many of the pending and owned granules are files'
 * @users: indexed by uid
 * @default_quota: in bytes, for each user that has no quota of its own
 * @unprivileged_phys: any client may ask for physical addresses
 * @peak_used: the highest value that tdma_pool_used() has had
 * @allocations: the number of requests that were granted
 * @failures: the number that were refused for lack of memory or quota
 *
 * @nr_slots is the pool's max, and bounds a client's offsets. @end bounds a walk of the
 * table, and tdma_pool_limit() bounds what can be allocated.
 *
 * Invariants:
 *   count[s] == the number of entries in @granules whose state is s
 *   capacity == nr_slots - count[ABSENT] - unfilled == the number of @region's granules
 *   a slot is free in @buddy  <=>  tdma_slot_is_available()
 *   a slot is free in @preferred  =>  its state is FREE
 *   file_granules <= count[PENDING] + count[OWNED]
 *   tdma_pool_used() <= peak_used <= nr_slots
 */
struct tdma_pool {
	unsigned int id;
	refcount_t refs;
	struct completion unreferenced;
	struct tdma_region region;
	u32 nr_slots;
	struct mutex lock; /* the order is at the top of this file */
	u32 capacity;
	u32 size;
	u32 end;
	u32 unfilled;
	bool dying;
	struct tdma_buddy buddy;
	struct tdma_buddy preferred;
	struct tdma_granule *granules;
	u32 count[TDMA_GRANULE_STATES];
	unsigned long *present;
	unsigned long *quarantined;
	u32 idle;
	unsigned long *dirty;
	atomic_t nr_dirty;
	unsigned long *zeroing;
	struct tdma_zeroer zeroers[TDMA_MAX_ZEROERS];
	unsigned int nr_zeroers;
	u32 ahead;
	struct work_struct ahead_work;
	u32 reclaimable;
	struct work_struct stale_work;
	unsigned long next_stale_sweep;
	unsigned long next_short_sweep;
	int gave_back;
	struct delayed_work quarantine_work;
	unsigned long last_quarantined;
	struct delayed_work low_memory_work;
	bool low_memory;
	wait_queue_head_t waiters;
	struct xarray holders;
	u32 next_holder_id;
	u32 nr_holders;
	u32 nr_files;
	u32 nr_mounts;
	u32 nr_exports;
	u32 file_granules;
	struct xarray users;
	u64 default_quota;
	bool unprivileged_phys;
	u32 peak_used;
	u64 allocations;
	u64 failures;
};

/* A snapshot of a pool's counters. Documentation/ABI/ describes each. */
struct tdma_pool_stats {
	u64 total_bytes;
	u64 size_bytes;
	u64 max_bytes;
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
	return pool->count[TDMA_GRANULE_PENDING] + pool->count[TDMA_GRANULE_OWNED] - pool->unfilled;
}

static inline bool tdma_pool_scattered(const struct tdma_pool *pool)
{
	return tdma_region_scattered(&pool->region);
}

/* The most granules that it can have without being resized. */
static inline u32 tdma_pool_limit(const struct tdma_pool *pool)
{
	return tdma_pool_scattered(pool) ? pool->nr_slots : READ_ONCE(pool->capacity);
}

/* No run that can be granted goes beyond this slot. */
static inline u32 tdma_pool_span(const struct tdma_pool *pool)
{
	return tdma_pool_scattered(pool) ? pool->nr_slots : pool->end;
}

/* Its free granules, and those by which it may grow on demand. */
static inline u32 tdma_pool_available(const struct tdma_pool *pool)
{
	return pool->count[TDMA_GRANULE_FREE] +
	       (tdma_pool_scattered(pool) ? pool->count[TDMA_GRANULE_ABSENT] : 0);
}

static inline bool tdma_slot_is_available(const struct tdma_pool *pool, u32 slot)
{
	enum tdma_granule_state state = pool->granules[slot].state;

	return state == TDMA_GRANULE_FREE ||
	       (state == TDMA_GRANULE_ABSENT && tdma_pool_scattered(pool));
}

/* Without the pool's lock, this is a hint. */
static inline u32 tdma_pool_excess(const struct tdma_pool *pool)
{
	u32 capacity = READ_ONCE(pool->capacity), size = READ_ONCE(pool->size);

	return capacity > size ? capacity - size : 0;
}

/* Only a hint: userspace can change the bit at any time. */
static inline bool tdma_slot_is_idle(const struct tdma_pool *pool, u32 slot)
{
	const struct tdma_granule *granule = &pool->granules[slot];

	lockdep_assert_held(&pool->lock);

	return granule->idle_bitmap && test_bit(granule->index, granule->idle_bitmap);
}

struct tdma_pool *tdma_pool_alloc(const struct tdma_spec *spec);
void tdma_pool_free(struct tdma_pool *pool);
struct tdma_pool *tdma_pool_get(struct tdma_pool *pool);
void tdma_pool_put(struct tdma_pool *pool);
void tdma_pool_breathe(struct tdma_pool *pool, u32 done, u32 batch);
u32 tdma_pool_next_slot(struct tdma_pool *pool, const unsigned long *bitmap, u32 from);
void tdma_pool_recount(struct tdma_pool *pool);
void tdma_pool_read_stats(const struct tdma_pool *pool, struct tdma_pool_stats *stats);
void tdma_pool_assert_valid(const struct tdma_pool *pool);

#endif /* TDMA_POOL_H */
