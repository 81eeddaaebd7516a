/* SPDX-License-Identifier: MIT */
/*
 * Each thread's cache of small blocks, one for each allocator that it uses.
 *
 * Its thread uses it with no lock and no atomic instruction: it sets @busy, and
 * goes on if the cache is running. Any thread that has the allocator's lock can
 * stop it: that thread clears the keys, makes every processor run a memory
 * barrier, and waits for @busy to clear. Only its own thread starts it again.
 */
#ifndef TDMA_CACHE_H
#define TDMA_CACHE_H

#include "arena/arena.h"
#include "base/sanitizer.h"

struct tdma_cached {
	void *block;
	atomic_uint_least16_t *state;
};

/* A bin's tally is its allocations times this, plus its blocks: one store changes both. */
#define TDMA_TALLY_ONE 256

struct tdma_bin {
	_Atomic uint64_t tally;		/* the statistics read it while the cache runs */
	struct tdma_cached *blocks;
	unsigned int capacity;		/* 0 until the bin is first used */
	unsigned int batch;		/* how many the next refill fetches */
} __attribute__((__aligned__(32)));

struct tdma_cache {
	struct tdma_bin bins[TDMA_CLASSES];
	struct tdma_allocator *_Atomic owner;	/* NULL once that is gone */
	const void *_Atomic allocator_key;	/* the owner, while the cache runs */
	const void *_Atomic arena_key;		/* and its arena */
	struct tdma_cache *next_of_owner;
	struct tdma_cache *next_of_thread;
	const struct tdma_thread *thread;
	size_t lane;
	atomic_bool busy;
} __cache_aligned;

struct tdma_thread {
	struct tdma_cache *cache;	/* the last that it used; never NULL */
	struct tdma_cache *caches;
	bool exiting;
	bool in_fence;
};

extern __internal __thread struct tdma_thread tdma_thread __initial_exec;

/* Only a library built with ASan marks cached blocks; any other stops caching under a checker. */
#ifdef __SANITIZE_ADDRESS__
#define TDMA_CACHES_TRACK true
#else
#define TDMA_CACHES_TRACK false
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
static inline __hot_inline bool tdma_cache_pop(const struct tdma_allocator *a, size_t class,
					       size_t size, void **block)
{
	struct tdma_cache *cache = tdma_cache_enter();
	struct tdma_bin *bin = &cache->bins[class];
	const struct tdma_cached *cached;
	uint64_t tally;

	if (unlikely(load_relaxed(&cache->allocator_key) != a))
		goto miss;
	tally = load_relaxed(&bin->tally);
	if (unlikely(tally % TDMA_TALLY_ONE == 0))
		goto miss;
	tally += TDMA_TALLY_ONE - 1;
	cached = &bin->blocks[tally % TDMA_TALLY_ONE];
	*block = cached->block;
	store_relaxed(cached->state, size + 1);
	store_relaxed(&bin->tally, tally);
	tdma_cache_leave(cache);
	if (TDMA_CACHES_TRACK)
		tdma_track_show((uintptr_t)*block, size);
	return true;
miss:
	tdma_cache_leave(cache);
	return false;
}

/* Frees @addr, if it is a live block of @slab that has no note and there is room for it. */
static inline __hot_inline bool tdma_cache_push(struct tdma_map_leaf *leaf, struct tdma_slab *slab,
						uintptr_t addr)
{
	struct tdma_cache *cache = tdma_cache_enter();
	_Atomic uint16_t *state;
	struct tdma_bin *bin;
	uint64_t quotient, tally;

	if (unlikely(load_relaxed(&cache->arena_key) != tdma_map_arena(leaf, addr)))
		goto miss;
	quotient = tdma_slab_divide(slab, addr);
	if (unlikely((uint32_t)quotient >= slab->reciprocal))
		goto miss;
	state = &slab->states[(quotient >> 32) % TDMA_SLAB_BLOCKS];
	bin = &cache->bins[slab->class];
	tally = load_relaxed(&bin->tally);
	if (unlikely(load_relaxed(state) - 1U > TDMA_SMALL_MAX) ||
	    unlikely(tally % TDMA_TALLY_ONE == bin->capacity))
		goto miss;
	if (TDMA_CACHES_TRACK)
		tdma_track_hide(addr, tdma_class_sizes[slab->class]);
	bin->blocks[tally % TDMA_TALLY_ONE] = (struct tdma_cached){ (void *)addr, state };
	store_relaxed(state, TDMA_BLOCK_UNUSED);
	store_relaxed(&bin->tally, tally + 1);
	tdma_cache_leave(cache);
	return true;
miss:
	tdma_cache_leave(cache);
	return false;
}

void tdma_caches_init(void);
/* Turns to this thread's cache for @a. False if it has none, or was using it already. */
bool tdma_cache_switch(const struct tdma_allocator *a);

/* The rest need the allocator's lock. */

/* This thread's cache, running and with a bin for @class; or NULL if there is to be none. */
struct tdma_cache *tdma_cache_start(struct tdma_allocator *a, size_t class);
void tdma_cache_refill(struct tdma_allocator *a, struct tdma_cache *cache, size_t class);
/* Empties half of the bin, if it is full. */
void tdma_cache_make_room(struct tdma_allocator *a, struct tdma_cache *cache, size_t class);

/* Stops and empties every thread's cache. */
void tdma_caches_stop(struct tdma_allocator *a);
/* Stops them if they are no longer allowed. */
void tdma_caches_review(struct tdma_allocator *a);
/* Cuts the ties to stopped caches. In a forked child, other threads' are freed. */
void tdma_caches_disown(struct tdma_allocator *a, bool in_child);
/* Adds what the caches know to the counters in @stats. */
void tdma_caches_count(const struct tdma_allocator *a, struct tdma_stats *stats);

/* Slabs may always lie in this many granules, and else in SCATTER times the bytes taken. */
#define TDMA_FEW_GRANULES	4
#define TDMA_SCATTER		4

static inline bool tdma_slabs_exceed(const struct tdma_state *state, size_t times_taken)
{
	size_t granules = state->arena ? state->arena->slab_granules : 0;

	return granules > TDMA_FEW_GRANULES && granules * (GRANULE / times_taken) > state->taken;
}

#endif /* TDMA_CACHE_H */
