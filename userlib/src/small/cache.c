// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "small/cache.h"

/* With these, all of a cache's bins hold under 4 MiB. */
#define USUAL_BIN_BYTES	((size_t)64 << 10)
#define FEWEST_CACHED	16
#define MOST_CACHED	64

#define DRAIN_MS	10

/* Every thread starts with this one. Its address is also the key that matches nothing. */
static struct tdma_cache stopped = { .allocator_key = &stopped, .arena_key = &stopped };

__thread struct tdma_thread tdma_thread __initial_exec = { .cache = &stopped };

static pthread_key_t exit_key;
static bool caches_work;

#define for_each_cache(each, a) \
	for (struct tdma_cache *(each) = (a)->state.caches; (each); (each) = (each)->next_of_owner)

static bool membarrier(int command)
{
	return !syscall(SYS_membarrier, command, 0, 0);
}

static void barrier_everywhere(void)
{
	struct tdma_pacer pacer;

	if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		return;
	/* A sandbox that came later may forbid the call. No store stays buffered for this long. */
	for (pacer = tdma_pacer_start(DRAIN_MS); tdma_pacer_nap(&pacer, NULL) != -ETIMEDOUT;)
		continue;
}

static size_t blocks_in(const struct tdma_bin *bin)
{
	return load_relaxed(&bin->tally) % TDMA_TALLY_ONE;
}

static uint64_t allocations_from(const struct tdma_bin *bin)
{
	return load_relaxed(&bin->tally) / TDMA_TALLY_ONE;
}

static void set_blocks(struct tdma_bin *bin, size_t count)
{
	store_relaxed(&bin->tally, allocations_from(bin) * TDMA_TALLY_ONE + count);
}

/* Gives the oldest @count blocks of a bin back to their slabs. */
static void give_back(struct tdma_state *state, struct tdma_bin *bin, size_t class, size_t count)
{
	size_t left = blocks_in(bin) - count;

	for (size_t i = 0; i < count; i++) {
		uintptr_t addr = (uintptr_t)bin->blocks[i].block;
		struct tdma_slab *slab = tdma_map_slab(tdma_map_own_leaf(addr), addr);

		tdma_slab_give(state->arena, slab, bin->blocks[i].state - slab->states);
	}
	if (left)
		memmove(bin->blocks, bin->blocks + count, left * sizeof(*bin->blocks));
	set_blocks(bin, left);
	state->taken -= count * tdma_class_sizes[class];
}

static void empty(struct tdma_state *state, struct tdma_cache *cache)
{
	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		struct tdma_bin *bin = &cache->bins[class];
		uint64_t allocations = allocations_from(bin);

		give_back(state, bin, class, blocks_in(bin));
		if (allocations)
			state->largest = max_size(state->largest, tdma_class_sizes[class]);
		state->allocations += allocations;
		store_relaxed(&bin->tally, 0);
		bin->batch = 0;
	}
}

static bool is_running(const struct tdma_cache *cache)
{
	return load_relaxed(&cache->allocator_key) != &stopped;
}

void tdma_caches_stop(struct tdma_allocator *a)
{
	bool any = false, others = false;

	for_each_cache(cache, a) {
		any |= is_running(cache);
		others |= is_running(cache) && cache->thread != &tdma_thread;
		store_relaxed(&cache->allocator_key, &stopped);
		store_relaxed(&cache->arena_key, &stopped);
	}
	if (!any)
		return;
	if (others)
		barrier_everywhere();
	for_each_cache(cache, a) {
		struct tdma_pacer pacer = tdma_pacer_start(-1);

		while (load_acquire(&cache->busy))
			tdma_pacer_nap(&pacer, NULL);
		empty(&a->state, cache);
	}
}

/*
 * One cached block keeps its whole granule from other processes. So caching
 * pauses when the slabs are scattered over much more memory than is in use,
 * until that has halved.
 */
static bool may_cache(struct tdma_state *state)
{
	state->scattered = tdma_slabs_exceed(state, state->scattered ? TDMA_SCATTER / 2 :
								       TDMA_SCATTER);
	if (state->scattered || state->closed || state->taken > state->limit)
		return false;
	return !state->watched || (TDMA_CACHES_TRACK && !state->config.debug &&
				   !state->has_reporter && !state->recorder);
}

void tdma_caches_review(struct tdma_allocator *a)
{
	if (!may_cache(&a->state))
		tdma_caches_stop(a);
}

static void free_cache(struct tdma_cache *cache)
{
	for (size_t class = 0; class < TDMA_CLASSES; class++)
		free(cache->bins[class].blocks);
	free(cache);
}

void tdma_caches_disown(struct tdma_allocator *a, bool in_child)
{
	while (a->state.caches) {
		struct tdma_cache *cache = a->state.caches;

		a->state.caches = cache->next_of_owner;
		if (in_child && cache->thread != &tdma_thread)
			free_cache(cache);
		else
			store_release(&cache->owner, NULL);
	}
}

static void leave_owner(struct tdma_cache *cache)
{
	struct tdma_allocator *a = load_acquire(&cache->owner);
	struct tdma_cache **link;

	if (!a)
		return;
	tdma_lock(&a->lock);
	if (load_relaxed(&cache->owner)) {
		empty(&a->state, cache);
		for (link = &a->state.caches; *link != cache; link = &(*link)->next_of_owner)
			continue;
		*link = cache->next_of_owner;
		tdma_caches_review(a);
	}
	tdma_unlock(&a->lock);
}

static void exit_thread(void *unused)
{
	tdma_thread.exiting = true;
	tdma_thread.cache = &stopped;
	while (tdma_thread.caches) {
		struct tdma_cache *cache = tdma_thread.caches;

		tdma_thread.caches = cache->next_of_thread;
		leave_owner(cache);
		free_cache(cache);
	}
}

void tdma_caches_init(void)
{
	caches_work = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
		      !pthread_key_create(&exit_key, exit_thread);
}

bool tdma_cache_switch(const struct tdma_allocator *a)
{
	if (!a || load_relaxed(&tdma_thread.cache->owner) == a)
		return false;
	for (struct tdma_cache *cache = tdma_thread.caches; cache; cache = cache->next_of_thread) {
		if (load_relaxed(&cache->owner) == a) {
			tdma_thread.cache = cache;
			return true;
		}
	}
	return false;
}

static void free_orphans(void)
{
	tdma_thread.cache = &stopped;
	for (struct tdma_cache **link = &tdma_thread.caches, *cache; (cache = *link);) {
		if (load_acquire(&cache->owner)) {
			link = &cache->next_of_thread;
			continue;
		}
		*link = cache->next_of_thread;
		free_cache(cache);
	}
}

/* The first of the least used, so that a thread takes over the slabs of one that is gone. */
static size_t choose_lane(const struct tdma_allocator *a)
{
	size_t users[TDMA_LANES] = {}, best = 0;

	for_each_cache(cache, a)
		users[cache->lane]++;
	for (size_t lane = 1; lane < TDMA_LANES; lane++)
		best = users[lane] < users[best] ? lane : best;
	return best;
}

static __cold_path bool create(struct tdma_allocator *a)
{
	struct tdma_cache *cache;

	if (!caches_work || tdma_thread.exiting || pthread_setspecific(exit_key, &tdma_thread))
		return false;
	free_orphans();
	cache = aligned_alloc(CACHE_LINE, sizeof(*cache));
	if (!cache)
		return false;
	*cache = (struct tdma_cache){
		.allocator_key = &stopped,
		.arena_key = &stopped,
		.owner = a,
		.next_of_owner = a->state.caches,
		.next_of_thread = tdma_thread.caches,
		.thread = &tdma_thread,
		.lane = choose_lane(a),
	};
	a->state.caches = cache;
	tdma_thread.caches = cache;
	tdma_thread.cache = cache;
	return true;
}

static __cold_path bool create_bin(struct tdma_bin *bin, size_t class)
{
	size_t fits = USUAL_BIN_BYTES / tdma_class_sizes[class];
	size_t capacity = min_size(max_size(fits, FEWEST_CACHED), MOST_CACHED);
	size_t size = align_up(capacity * sizeof(*bin->blocks), CACHE_LINE);

	bin->blocks = aligned_alloc(CACHE_LINE, size);
	bin->capacity = bin->blocks ? capacity : 0;
	return bin->blocks;
}

struct tdma_cache *tdma_cache_start(struct tdma_allocator *a, size_t class)
{
	struct tdma_cache *cache;

	if (!may_cache(&a->state)) {
		tdma_caches_stop(a);
		return NULL;
	}
	if (load_relaxed(&tdma_thread.cache->owner) != a && !tdma_cache_switch(a) && !create(a))
		return NULL;
	cache = tdma_thread.cache;
	if (unlikely(!cache->bins[class].capacity) && !create_bin(&cache->bins[class], class))
		return NULL;
	store_relaxed(&cache->allocator_key, a);
	store_relaxed(&cache->arena_key, a->state.arena);
	return cache;
}

/* Batches start empty and double, so that a size that is seldom used takes nothing extra. */
void tdma_cache_refill(struct tdma_allocator *a, struct tdma_cache *cache, size_t class)
{
	struct tdma_state *state = &a->state;
	struct tdma_bin *bin = &cache->bins[class];
	size_t size = tdma_class_sizes[class], count = blocks_in(bin);
	struct tdma_slab *slab;

	while (count < bin->batch && tdma_within_limit(state, size) &&
	       (slab = tdma_slab_find(state->arena, cache->lane, class))) {
		size_t index = tdma_slab_take(slab);

		bin->blocks[count++] = (struct tdma_cached){
			.block = (void *)(slab->start + index * size),
			.state = &slab->states[index],
		};
		tdma_count_taken(state, size);
	}
	set_blocks(bin, count);
	bin->batch = min_size(2 * bin->batch + 1, bin->capacity / 2);
}

void tdma_cache_make_room(struct tdma_allocator *a, struct tdma_cache *cache, size_t class)
{
	struct tdma_bin *bin = &cache->bins[class];

	if (blocks_in(bin) == bin->capacity)
		give_back(&a->state, bin, class, bin->capacity / 2);
}

void tdma_caches_count(const struct tdma_allocator *a, struct tdma_stats *stats)
{
	for_each_cache(cache, a) {
		stats->bookkeeping_bytes += sizeof(*cache);
		for (size_t class = 0; class < TDMA_CLASSES; class++) {
			struct tdma_bin *bin = &cache->bins[class];
			uint64_t allocations = allocations_from(bin);
			size_t size = tdma_class_sizes[class];

			stats->allocations += allocations;
			if (allocations && size > stats->largest_allocation)
				stats->largest_allocation = size;
			/* A block on its way from one running thread to another may count twice. */
			stats->bytes_in_use -= min_size(stats->bytes_in_use, blocks_in(bin) * size);
			stats->bookkeeping_bytes += bin->capacity * sizeof(*bin->blocks);
		}
	}
}
