// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/cancel.h"
#include "small/cache.h"

/* With these, all of a cache's bins hold under 4 MiB. */
#define USUAL_BIN_BYTES	((size_t)60 << 10)
#define FEWEST_CACHED	16
#define MOST_CACHED	256
/* A bin that its thread has never allocated from holds only a batch of frees. */
#define BATCH_BYTES	((size_t)40 << 10)
#define FEWEST_BATCHED	2

#define DRAIN_MS	10

/* A thread's current cache until it has its own. Its address is also a stopped cache's key. */
static struct tdma_cache stopped = { .ledger_key = &stopped, .arena_key = &stopped };

__thread struct tdma_thread tdma_thread __initial_exec = { .cache = &stopped };

static pthread_key_t exit_key;
static atomic_bool caches_supported;

static bool membarrier(int command)
{
	return !syscall(SYS_membarrier, command, 0, 0);
}

static void barrier_everywhere(void)
{
	TDMA_DEFER_CANCEL;
	struct tdma_backoff backoff;

	if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		return;
	/* A seccomp filter may have forbidden it since. Wait for all store buffers to drain. */
	backoff = tdma_backoff_start(DRAIN_MS);
	while (tdma_backoff_sleep(&backoff, NULL) != -ETIMEDOUT)
		continue;
}

static size_t blocks_in(const struct tdma_bin *bin)
{
	return load_relaxed(&bin->counts) % TDMA_ONE_ALLOCATION / TDMA_ONE_BLOCK;
}

static size_t capacity_of(const struct tdma_bin *bin)
{
	return bin->size / TDMA_ONE_BLOCK;
}

static uint64_t allocations_from(const struct tdma_bin *bin)
{
	return load_relaxed(&bin->counts) / TDMA_ONE_ALLOCATION;
}

static void set_blocks(struct tdma_bin *bin, size_t count)
{
	store_relaxed(&bin->counts, allocations_from(bin) * TDMA_ONE_ALLOCATION +
				    count * TDMA_ONE_BLOCK);
}

/* Gives the oldest @count blocks of a bin back. Neighbours from one slab go back together. */
static void flush_bin(struct tdma_cache *cache, size_t class, size_t count)
{
	struct tdma_bin *bin = &cache->bins[class];
	size_t left = blocks_in(bin) - count;

	if (!count)
		return;
	for (const struct tdma_cached_block *at = bin->blocks, *end = at + count; at < end;) {
		uintptr_t addr = (uintptr_t)at->block;
		struct tdma_slab *slab = tdma_map_page(tdma_map_leaf_of(addr), addr);
		uint64_t blocks = 0;

		do {
			blocks |= bit64(at->state - slab->states);
		} while (++at < end &&
			 (uintptr_t)at->state - (uintptr_t)slab->states < sizeof(slab->states));
		tdma_slab_put_blocks(cache->set->slabs, slab, blocks);
	}
	memmove(bin->blocks, bin->blocks + count, left * sizeof(*bin->blocks));
	set_blocks(bin, left);
	tdma_ledger_uncharge(cache->set->ledger, count * tdma_class_sizes[class]);
}

static bool is_running(const struct tdma_cache *cache)
{
	return load_relaxed(&cache->ledger_key) != &stopped;
}

static void clear_keys(struct tdma_cache *cache)
{
	store_relaxed(&cache->ledger_key, &stopped);
	store_relaxed(&cache->arena_key, &stopped);
}

/* Its thread must not be inside it. */
static void stop(struct tdma_cache *cache)
{
	struct tdma_caches *set = cache->set;

	clear_keys(cache);
	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		struct tdma_bin *bin = &cache->bins[class];

		flush_bin(cache, class, blocks_in(bin));
		tdma_ledger_count(set->ledger, allocations_from(bin), tdma_class_sizes[class]);
		store_relaxed(&bin->counts, 0);
		bin->allocations_at_flush = 0;
		bin->batch = 0;
	}
	*cache->link = cache->next;
	if (cache->next)
		cache->next->link = cache->link;
	set->nr_running--;
	set->lane_users[cache->lane]--;
}

static struct tdma_cache *own_cache(const struct tdma_caches *set)
{
	return set->index < tdma_thread.nr_caches ? tdma_thread.caches[set->index] : NULL;
}

static bool others_are_running(const struct tdma_caches *set)
{
	return set->running && (set->running->next || set->running != own_cache(set));
}

static void wait_until_idle(const struct tdma_cache *cache)
{
	TDMA_DEFER_CANCEL;
	struct tdma_backoff backoff = tdma_backoff_start(-1);

	while (load_acquire(&cache->busy))
		tdma_backoff_sleep(&backoff, NULL);
}

static void stop_thread_caches(struct tdma_caches *set)
{
	if (others_are_running(set)) {
		for (struct tdma_cache *cache = set->running; cache; cache = cache->next)
			clear_keys(cache);
		barrier_everywhere();
	}
	while (set->running) {
		if (load_acquire(&set->running->busy))
			wait_until_idle(set->running);
		stop(set->running);
	}
}

void tdma_caches_stop(struct tdma_caches *set)
{
	tdma_assert_held(&set->ledger->lock);
	stop_thread_caches(set);
	tdma_cpu_heaps_stop(&set->cpu);
}

/*
 * Each step runs only if more than half of the allowance is still unanchored. So the next call
 * comes only after as many anchors have been freed, which pays for this one.
 */
void tdma_caches_unpin(struct tdma_caches *set)
{
	struct tdma_anchors *anchors = &set->slabs->anchors;
	size_t goal = tdma_caches_pin_allowance(set) / 2;
	struct tdma_cache *own = own_cache(set);

	tdma_assert_held(&set->ledger->lock);
	tdma_anchors_search(anchors, others_are_running(set) ? barrier_everywhere : NULL);
	if (anchors->nr_unanchored > goal && own && is_running(own))
		stop(own);
	if (anchors->nr_unanchored > goal)
		stop_thread_caches(set);
}

void tdma_cache_anchor_freed(struct tdma_caches *set, uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
	struct tdma_slab *slab = tdma_map_page(leaf, addr);

	tdma_assert_held(&set->ledger->lock);
	if (!slab || !set->slabs || tdma_map_arena(leaf, addr) != set->slabs->arena)
		return;
	tdma_anchors_drop_if_freed(&set->slabs->anchors, slab);
	tdma_caches_flush_excess(set);
}

static void destroy(struct tdma_cache *cache)
{
	struct tdma_caches *set = cache->set;

	tdma_lock(&set->ledger->lock);
	if (is_running(cache)) {
		stop(cache);
		tdma_caches_flush_excess(set);
	}
	tdma_unlock(&set->ledger->lock);
	for (size_t class = 0; class < TDMA_CLASSES; class++)
		free(cache->bins[class].blocks);
	free(cache);
}

static void exit_thread(void *unused)
{
	struct tdma_thread thread = tdma_thread;

	tdma_thread = (struct tdma_thread){ .cache = &stopped, .exiting = true };
	for (size_t i = 0; i < thread.nr_caches; i++)
		if (thread.caches[i])
			destroy(thread.caches[i]);
	free(thread.caches);
}

void tdma_cache_global_init(void)
{
	caches_supported = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
			   !pthread_key_create(&exit_key, exit_thread);
}

/* A plugin that has libtdma.a in it may be unloaded, and exit_thread() with it. */
__attribute__((destructor)) static void delete_exit_key(void)
{
	if (atomic_exchange(&caches_supported, false))
		pthread_key_delete(exit_key);
}

static int grow_thread_array(size_t index)
{
	size_t count = max_size(index + 1, 2 * tdma_thread.nr_caches);
	struct tdma_cache **caches = reallocarray(tdma_thread.caches, count, sizeof(void *));

	if (!caches)
		return -ENOMEM;
	while (tdma_thread.nr_caches < count)
		caches[tdma_thread.nr_caches++] = NULL;
	tdma_thread.caches = caches;
	return 0;
}

static __cold_path struct tdma_cache *create(struct tdma_caches *set)
{
	struct tdma_cache *cache;

	if (!caches_supported || tdma_thread.exiting || pthread_setspecific(exit_key, &tdma_thread))
		return NULL;
	if (set->index >= tdma_thread.nr_caches && grow_thread_array(set->index))
		return NULL;
	cache = aligned_alloc(CACHE_LINE, sizeof(*cache));
	if (!cache)
		return NULL;
	*cache = (struct tdma_cache){ .ledger_key = &stopped, .arena_key = &stopped, .set = set };
	tdma_thread.caches[set->index] = cache;
	return cache;
}

static size_t full_capacity(const struct tdma_bin *bin, size_t class)
{
	bool allocates = bin->batch || allocations_from(bin);
	size_t fits = (allocates ? USUAL_BIN_BYTES : BATCH_BYTES) / tdma_class_sizes[class];

	return min_size(max_size(fits, allocates ? FEWEST_CACHED : FEWEST_BATCHED), MOST_CACHED);
}

/* A bin starts small, and doubles when it proves too small. */
static bool try_grow_bin(struct tdma_bin *bin, size_t class)
{
	size_t capacity = min_size(max_size(2 * capacity_of(bin), FEWEST_CACHED),
				   full_capacity(bin, class));
	void *blocks;

	if (capacity <= capacity_of(bin))
		return false;
	blocks = reallocarray(bin->blocks, capacity, TDMA_ONE_BLOCK);
	if (!blocks)
		return false;
	bin->blocks = blocks;
	bin->size = capacity * TDMA_ONE_BLOCK;
	return true;
}

/* In the lowest of the least used lanes, so that a new thread reuses an exited one's slabs. */
static void start(struct tdma_cache *cache)
{
	struct tdma_caches *set = cache->set;

	cache->lane = 0;
	for (size_t lane = 1; lane < TDMA_LANES; lane++)
		if (set->lane_users[lane] < set->lane_users[cache->lane])
			cache->lane = lane;
	set->lane_users[cache->lane]++;
	set->nr_running++;
	cache->link = &set->running;
	cache->next = set->running;
	if (cache->next)
		cache->next->link = &cache->next;
	set->running = cache;
	store_relaxed(&cache->ledger_key, set->ledger);
	store_relaxed(&cache->arena_key, set->slabs->arena);
}

struct tdma_cache *tdma_cache_start(struct tdma_caches *set, size_t class)
{
	struct tdma_cache *cache;

	if (!set->enabled || !tdma_within_limit(set->ledger, 0))
		return NULL;
	cache = own_cache(set) ?: create(set);
	if (!cache || (!cache->bins[class].size && !try_grow_bin(&cache->bins[class], class)))
		return NULL;
	tdma_thread.cache = cache;
	if (!is_running(cache))
		start(cache);
	return cache;
}

/* Batches start empty and double, so that a rarely used size caches nothing. */
void tdma_cache_refill(struct tdma_cache *cache, size_t class)
{
	struct tdma_caches *set = cache->set;
	struct tdma_bin *bin = &cache->bins[class];
	size_t size = tdma_class_sizes[class], first = blocks_in(bin), count = first;
	size_t goal = bin->batch;
	struct tdma_slab *slab;

	while (goal > first && !tdma_within_limit(set->ledger, (goal - first) * size))
		goal /= 2;
	while (count < goal && (slab = tdma_slab_get_quietly(set->slabs, cache->lane, class))) {
		uint64_t blocks = tdma_slab_take_blocks(set->slabs, slab, goal - count);

		for (; blocks; blocks &= blocks - 1)
			bin->blocks[count++] = (struct tdma_cached_block){
				.block = (void *)(slab->start + lowest_bit(blocks) * size),
				.state = &slab->states[lowest_bit(blocks)],
			};
	}
	tdma_ledger_charge(set->ledger, (count - first) * size);
	set_blocks(bin, count);
	if (2U * bin->batch >= capacity_of(bin))
		try_grow_bin(bin, class);
	bin->batch = min_size(2 * bin->batch + 1, capacity_of(bin) - 1);
}

static bool only_frees(const struct tdma_bin *bin)
{
	return allocations_from(bin) == bin->allocations_at_flush;
}

/* A thread that only frees has no use for the blocks, so all such bins go back in one batch. */
void tdma_cache_flush_if_full(struct tdma_cache *cache, size_t class)
{
	struct tdma_bin *bin = &cache->bins[class];

	if (blocks_in(bin) < capacity_of(bin) || try_grow_bin(bin, class))
		return;
	bin->batch = min_size(bin->batch, capacity_of(bin) / 4);
	if (!only_frees(bin)) {
		bin->allocations_at_flush = allocations_from(bin);
		flush_bin(cache, class, capacity_of(bin) / 2);
		return;
	}
	for (size_t each = 0; each < TDMA_CLASSES; each++)
		if (only_frees(&cache->bins[each]))
			flush_bin(cache, each, blocks_in(&cache->bins[each]));
}

void tdma_caches_add_stats(struct tdma_caches *set, struct tdma_stats *stats)
{
	tdma_assert_held(&set->ledger->lock);
	tdma_cpu_heaps_add_stats(&set->cpu, stats);
	for (const struct tdma_cache *cache = set->running; cache; cache = cache->next) {
		stats->bookkeeping_bytes += sizeof(*cache);
		for (size_t class = 0; class < TDMA_CLASSES; class++) {
			const struct tdma_bin *bin = &cache->bins[class];
			uint64_t allocations = allocations_from(bin);
			size_t size = tdma_class_sizes[class];

			stats->allocations += allocations;
			if (allocations && size > stats->largest_allocation)
				stats->largest_allocation = size;
			/* A block on its way from one running thread to another may count twice. */
			stats->bytes_in_use -= min_size(stats->bytes_in_use, blocks_in(bin) * size);
			stats->bookkeeping_bytes += bin->size;
		}
	}
}
