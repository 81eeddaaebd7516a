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
#include "small/slab.h"

struct tdma_cached_block {
	void *block;
	atomic_uint_least16_t *state;
};

/* counts == allocations * TDMA_ONE_ALLOCATION + blocks, so that one store updates both. */
#define TDMA_ONE_ALLOCATION 256

struct tdma_bin {
	_Atomic uint64_t counts;		/* the statistics read it while the cache runs */
	struct tdma_cached_block *blocks;
	unsigned int capacity;		/* 0 until the bin is first used */
	unsigned int batch;		/* how many the next refill fetches */
} __attribute__((__aligned__(32)));

struct tdma_cache {
	struct tdma_bin bins[TDMA_CLASSES];
	struct tdma_ledger *_Atomic ledger;	/* NULL once the allocator is destroyed */
	const void *_Atomic ledger_key;		/* the ledger, while the cache runs */
	const void *_Atomic arena_key;		/* the arena, while the cache runs */
	struct tdma_caches *set;
	struct tdma_cache *next_in_set;
	struct tdma_cache *next_in_thread;
	const struct tdma_thread *thread;
	size_t lane;
	atomic_bool busy;
} __cache_aligned;

/* The caches of all threads for one allocator. */
struct tdma_caches {
	struct tdma_ledger *ledger;
	struct tdma_slabs *slabs;	/* where their blocks come from; NULL for nowhere yet */
	struct tdma_cache *first;
	bool enabled;			/* by the layer above */
	bool paused;			/* because the slabs are sparse */
};

struct tdma_thread {
	struct tdma_cache *cache;	/* the last that it used; never NULL */
	struct tdma_cache *caches;
	bool exiting;
};

extern __internal __thread struct tdma_thread tdma_thread __initial_exec;

/* Only a build with ASan marks cached blocks. Any other build has no caches under a sanitizer. */
#ifdef __SANITIZE_ADDRESS__
#define TDMA_CACHES_MARK_BLOCKS true
#else
#define TDMA_CACHES_MARK_BLOCKS false
#endif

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
	counts += TDMA_ONE_ALLOCATION - 1;
	cached = &bin->blocks[counts % TDMA_ONE_ALLOCATION];
	*block = cached->block;
	store_relaxed(cached->state, size + 1);
	store_relaxed(&bin->counts, counts);
	tdma_cache_leave(cache);
	if (TDMA_CACHES_MARK_BLOCKS)
		tdma_mark_accessible((uintptr_t)*block, size);
	return true;
miss:
	tdma_cache_leave(cache);
	return false;
}

/* Frees @addr into its bin, if it is a live block of @slab with no data and the bin has room. */
static inline __hot_inline bool tdma_cache_push(struct tdma_map_leaf *leaf, struct tdma_slab *slab,
						uintptr_t addr)
{
	struct tdma_cache *cache = tdma_cache_enter();
	_Atomic uint16_t *state;
	struct tdma_bin *bin;
	uint64_t quotient, counts;

	if (unlikely(load_relaxed(&cache->arena_key) != tdma_map_arena(leaf, addr)))
		goto miss;
	quotient = tdma_slab_divide(slab, addr);
	if (unlikely((uint32_t)quotient >= slab->reciprocal))
		goto miss;
	state = &slab->states[(quotient >> 32) % TDMA_SLAB_BLOCKS];
	bin = &cache->bins[slab->class];
	counts = load_relaxed(&bin->counts);
	if (unlikely(load_relaxed(state) - 1U > TDMA_SMALL_MAX) ||
	    unlikely(counts % TDMA_ONE_ALLOCATION == bin->capacity))
		goto miss;
	if (TDMA_CACHES_MARK_BLOCKS)
		tdma_mark_inaccessible(addr, tdma_class_sizes[slab->class]);
	bin->blocks[counts % TDMA_ONE_ALLOCATION] =
		(struct tdma_cached_block){ (void *)addr, state };
	store_relaxed(state, TDMA_BLOCK_UNUSED);
	store_relaxed(&bin->counts, counts + 1);
	tdma_cache_leave(cache);
	return true;
miss:
	tdma_cache_leave(cache);
	return false;
}

void tdma_cache_global_init(void);
/* Makes this thread's cache for @ledger current. False if it has none, or that was current. */
bool tdma_cache_switch(const struct tdma_ledger *ledger);

/* The rest need the ledger's lock. */

/* Whether caches may run. It is as of the last tdma_caches_stop_if_due(). */
static inline bool tdma_caches_may_run(const struct tdma_caches *caches)
{
	return caches->enabled && !caches->paused && tdma_within_limit(caches->ledger, 0);
}

/* Starts this thread's cache, with a bin for @class. Returns NULL if it cannot have one now. */
struct tdma_cache *tdma_cache_start(struct tdma_caches *caches, size_t class);
void tdma_cache_refill(struct tdma_cache *cache, size_t class);
/* Gives half of a full bin back to the slabs. */
void tdma_cache_flush_if_full(struct tdma_cache *cache, size_t class);

/* Stops every thread's cache, and gives its blocks back to the slabs. */
void tdma_caches_stop(struct tdma_caches *caches);
/* Does so if they are disabled, the limit is exceeded or the slabs are sparse. */
void tdma_caches_stop_if_due(struct tdma_caches *caches);
/* Leaves the stopped caches to their threads to free. */
void tdma_caches_detach(struct tdma_caches *caches);
/* In a forked child: frees the stopped caches of the threads that exist only in the parent. */
void tdma_caches_free_foreign(struct tdma_caches *caches);
/* Corrects the counters in @stats for what is still in the caches. */
void tdma_caches_add_stats(const struct tdma_caches *caches, struct tdma_stats *stats);

/* Sparse slabs span more than a few granules, and more than this ratio to the bytes in use. */
#define TDMA_FEW_GRANULES	4
#define TDMA_SPARSE_RATIO	4

static inline bool tdma_slabs_are_sparse(const struct tdma_arena *arena, size_t ratio)
{
	return arena->subdivided_granules > TDMA_FEW_GRANULES &&
	       arena->subdivided_granules * (GRANULE / ratio) > arena->ledger->allocated_bytes;
}

#endif /* TDMA_SMALL_CACHE_H */
