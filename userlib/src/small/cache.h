/* SPDX-License-Identifier: MIT */
/*
 * Thread caches. A thread has one for each allocator that it uses, with a bin (a stack) of free
 * blocks for each size class.
 *
 * The thread uses its cache with no lock and no atomic instruction: it sets busy, and goes on only
 * if the cache's key matches. Any thread that holds the ledger's lock can stop and flush the cache,
 * even while its thread sleeps. It clears the keys, makes every processor run a memory barrier
 * (membarrier), and waits for busy to clear. Only the cache's own thread starts it again.
 */
#ifndef TDMA_SMALL_CACHE_H
#define TDMA_SMALL_CACHE_H

#include "base/sanitizer.h"
#include "small/cpu_heap.h"
#include "small/slab.h"

struct tdma_cached_block {
	void *block;
	atomic_uint_least16_t *state;
};

/*
 * counts == allocations * TDMA_ONE_ALLOCATION + blocks * TDMA_ONE_BLOCK, so that one store updates
 * both, and its low bits are the offset of the top of the stack.
 */
#define TDMA_ONE_ALLOCATION	65536
#define TDMA_ONE_BLOCK		sizeof(struct tdma_cached_block)

struct tdma_bin {
	_Atomic uint64_t counts;	/* the statistics read it while the cache runs */
	struct tdma_cached_block *blocks;
	uint16_t size;			/* of blocks[], in bytes; 0 until the bin is first used */
	uint16_t batch;			/* how many the next refill fetches */
	uint64_t allocations_at_flush;
} __attribute__((__aligned__(32)));

struct tdma_cache {
	struct tdma_bin bins[TDMA_CLASSES];

	const void *_Atomic ledger_key;		/* the ledger, while the cache runs */
	const void *_Atomic arena_key;		/* the arena, while the cache runs */
	atomic_bool busy;
	size_t lane;
	struct tdma_caches *set;		/* never changes */
	struct tdma_cache *next, **link;	/* in the set, while the cache runs */
} __cache_aligned;

/*
 * All the caches of one allocator. Like its ledger, this is never freed, so a stopped cache needs
 * no notice when the allocator is destroyed, and serves the next one that gets the same struct.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it avoids false sharing */
struct tdma_caches {
	struct tdma_ledger *ledger;	/* never changes */
	size_t index;			/* nor does this: its place in each thread's array */

	struct tdma_slabs *slabs __cache_aligned;	/* NULL while the allocator has none */
	struct tdma_cache *running;
	size_t nr_running;
	bool enabled;			/* by the layer above */
	unsigned int lane_users[TDMA_LANES];

	struct tdma_cpu_heaps cpu;
};

struct tdma_thread {
	struct tdma_cache *cache;	/* the last that it used; never NULL */
	struct tdma_cache **caches;
	size_t nr_caches;
	bool exiting;
};

extern __internal __thread struct tdma_thread tdma_thread __initial_exec;

/* Only a build with ASan marks cached blocks. Any other build has no caches under a sanitizer. */
#ifdef __SANITIZE_ADDRESS__
#define TDMA_CACHES_MARK_BLOCKS true
#else
#define TDMA_CACHES_MARK_BLOCKS false
#endif

static inline struct tdma_cached_block *tdma_bin_top(const struct tdma_bin *bin, uint64_t counts)
{
	return (struct tdma_cached_block *)((char *)bin->blocks + counts % TDMA_ONE_ALLOCATION);
}

static inline struct tdma_cache *tdma_cache_enter(void)
{
	struct tdma_cache *cache = tdma_thread.cache;

	store_relaxed(&cache->busy, true);
	atomic_signal_fence(memory_order_seq_cst);
	return cache;
}

static inline void tdma_cache_leave(struct tdma_cache *cache)
{
	store_release(&cache->busy, false);
}

/* Sets @block to a buffer of @size bytes from the bin of @class, if there is one. */
static inline __hot_inline bool tdma_cache_pop(const struct tdma_ledger *ledger, size_t class,
					       size_t size, void **block)
{
	struct tdma_cache *cache = tdma_cache_enter();
	struct tdma_bin *bin = &cache->bins[class];
	const struct tdma_cached_block *cached;
	uint64_t counts;

	if (unlikely(load_relaxed(&cache->ledger_key) != ledger))
		goto miss;
	counts = load_relaxed(&bin->counts);
	if (unlikely(counts % TDMA_ONE_ALLOCATION == 0))
		goto miss;
	counts += TDMA_ONE_ALLOCATION - TDMA_ONE_BLOCK;
	cached = tdma_bin_top(bin, counts);
	*block = cached->block;
	store_relaxed(cached->state, size);
	store_relaxed(&bin->counts, counts);
	tdma_cache_leave(cache);
	if (TDMA_CACHES_MARK_BLOCKS)
		tdma_mark_accessible((uintptr_t)*block, size);
	return true;
miss:
	tdma_cache_leave(cache);
	return false;
}

enum tdma_push_result {
	TDMA_PUSHED,
	TDMA_PUSHED_ANCHOR,	/* the caller must now call tdma_cache_anchor_freed() */
	TDMA_NOT_PUSHED,
};

/* Frees @addr into its bin, if it is a live block of @slab with no data and the bin has room. */
static inline __hot_inline enum tdma_push_result tdma_cache_push(struct tdma_map_leaf *leaf,
								 struct tdma_slab *slab,
								 uintptr_t addr)
{
	struct tdma_cache *cache = tdma_cache_enter();
	uint64_t quotient, counts;
	_Atomic uint16_t *state;
	struct tdma_bin *bin;
	size_t index;

	if (unlikely(load_relaxed(&cache->arena_key) != tdma_map_arena(leaf, addr)))
		goto miss;
	quotient = tdma_slab_divide(slab, addr);
	if (unlikely((uint32_t)quotient >= slab->reciprocal))
		goto miss;
	index = (quotient >> 32) % TDMA_SLAB_BLOCKS;
	state = &slab->states[index];
	bin = &cache->bins[slab->class];
	counts = load_relaxed(&bin->counts);
	if (unlikely(load_relaxed(state) > TDMA_SMALL_MAX) ||
	    unlikely(counts % TDMA_ONE_ALLOCATION == bin->size))
		goto miss;
	if (TDMA_CACHES_MARK_BLOCKS)
		tdma_mark_inaccessible(addr, tdma_class_sizes[slab->class]);
	*tdma_bin_top(bin, counts) = (struct tdma_cached_block){ (void *)addr, state };
	store_relaxed(state, TDMA_BLOCK_UNUSED);
	store_relaxed(&bin->counts, counts + TDMA_ONE_BLOCK);
	/* Pairs with the barrier in tdma_anchors_search(). */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(load_relaxed(&slab->anchor) == index)) {
		tdma_cache_leave(cache);
		return TDMA_PUSHED_ANCHOR;
	}
	tdma_cache_leave(cache);
	return TDMA_PUSHED;
miss:
	tdma_cache_leave(cache);
	return TDMA_NOT_PUSHED;
}

/* Makes this thread's cache in @set current. False if it has none, or that was current. */
static inline bool tdma_cache_switch(const struct tdma_caches *set)
{
	struct tdma_cache *cache;

	if (set->index >= tdma_thread.nr_caches)
		return false;
	cache = tdma_thread.caches[set->index];
	if (!cache || cache == tdma_thread.cache)
		return false;
	tdma_thread.cache = cache;
	return true;
}

void tdma_cache_global_init(void);

/* The rest need the ledger's lock. */

/* Starts this thread's cache, with a bin for @class. Returns NULL if it cannot have one now. */
struct tdma_cache *tdma_cache_start(struct tdma_caches *set, size_t class);
void tdma_cache_refill(struct tdma_cache *cache, size_t class);
/* If the bin is full, gives a batch of blocks back to the slabs. */
void tdma_cache_flush_if_full(struct tdma_cache *cache, size_t class);
/* After the block at @addr was pushed. It may have left the cache, and even the arena, since. */
void tdma_cache_anchor_freed(struct tdma_caches *set, uintptr_t addr);

/* Stops every cache, and gives back what it holds. A thread starts its own when it needs it. */
void tdma_caches_stop(struct tdma_caches *set);
/* Corrects the counters in @stats for what is still in the caches. */
void tdma_caches_add_stats(struct tdma_caches *set, struct tdma_stats *stats);

/* How many granules the thread caches may pin: four each, and twice the allocated bytes. */
static inline size_t tdma_caches_pin_allowance(const struct tdma_caches *set)
{
	return 4 * set->nr_running + set->ledger->allocated_bytes / (GRANULE / 2);
}

void tdma_caches_unpin(struct tdma_caches *set);

/* After memory has been freed: flushes caches that may keep too much in proportion to the rest. */
static inline void tdma_caches_flush_excess(struct tdma_caches *set)
{
	if (set->running &&
	    unlikely(set->slabs->anchors.nr_unanchored > tdma_caches_pin_allowance(set)))
		tdma_caches_unpin(set);
}

#endif /* TDMA_SMALL_CACHE_H */
