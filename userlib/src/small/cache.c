// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/backoff.h"
#include "small/cache.h"

/* With these, all of a cache's bins hold under 4 MiB. */
#define USUAL_BIN_BYTES	((size_t)64 << 10)
#define FEWEST_CACHED	16
#define MOST_CACHED	64

#define DRAIN_MS	10

/* A thread's current cache until it has its own. Its address is also a stopped cache's key. */
static struct tdma_cache stopped = { .ledger_key = &stopped, .arena_key = &stopped };

__thread struct tdma_thread tdma_thread __initial_exec = { .cache = &stopped };

static pthread_key_t exit_key;
static bool caches_supported;

#define for_each_cache(each, caches) \
	for (struct tdma_cache *(each) = (caches)->first; (each); (each) = (each)->next_in_set)

static bool membarrier(int command)
{
	return !syscall(SYS_membarrier, command, 0, 0);
}

static void barrier_everywhere(void)
{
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
	return load_relaxed(&bin->counts) % TDMA_ONE_ALLOCATION;
}

static uint64_t allocations_from(const struct tdma_bin *bin)
{
	return load_relaxed(&bin->counts) / TDMA_ONE_ALLOCATION;
}

static void set_blocks(struct tdma_bin *bin, size_t count)
{
	store_relaxed(&bin->counts, allocations_from(bin) * TDMA_ONE_ALLOCATION + count);
}

/* Gives the oldest @count blocks of a bin back to their slabs. */
static void flush_bin(struct tdma_cache *cache, size_t class, size_t count)
{
	struct tdma_bin *bin = &cache->bins[class];
	size_t left = blocks_in(bin) - count;

	for (size_t i = 0; i < count; i++) {
		uintptr_t addr = (uintptr_t)bin->blocks[i].block;
		struct tdma_slab *slab = tdma_map_page(tdma_map_leaf_of(addr), addr);

		tdma_slab_put_block(cache->set->slabs, slab, bin->blocks[i].state - slab->states);
	}
	if (left)
		memmove(bin->blocks, bin->blocks + count, left * sizeof(*bin->blocks));
	set_blocks(bin, left);
	tdma_ledger_uncharge(cache->set->ledger, count * tdma_class_sizes[class]);
}

static void flush(struct tdma_cache *cache)
{
	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		struct tdma_bin *bin = &cache->bins[class];

		flush_bin(cache, class, blocks_in(bin));
		tdma_ledger_count(cache->set->ledger, allocations_from(bin),
				  tdma_class_sizes[class]);
		store_relaxed(&bin->counts, 0);
		bin->batch = 0;
	}
}

static bool is_running(const struct tdma_cache *cache)
{
	return load_relaxed(&cache->ledger_key) != &stopped;
}

void tdma_caches_stop(struct tdma_caches *caches)
{
	bool any = false, others = false;

	tdma_assert_held(&caches->ledger->lock);
	for_each_cache(cache, caches) {
		any |= is_running(cache);
		others |= is_running(cache) && cache->thread != &tdma_thread;
		store_relaxed(&cache->ledger_key, &stopped);
		store_relaxed(&cache->arena_key, &stopped);
	}
	if (!any)
		return;
	if (others)
		barrier_everywhere();
	for_each_cache(cache, caches) {
		struct tdma_backoff backoff = tdma_backoff_start(-1);

		while (load_acquire(&cache->busy))
			tdma_backoff_sleep(&backoff, NULL);
		flush(cache);
	}
}

/*
 * One cached block keeps its whole granule from other processes. So caching pauses while the slabs
 * are sparse, and resumes when they are half as sparse.
 */
void tdma_caches_stop_if_due(struct tdma_caches *caches)
{
	size_t ratio = caches->paused ? TDMA_SPARSE_RATIO / 2 : TDMA_SPARSE_RATIO;

	caches->paused = caches->slabs && tdma_slabs_are_sparse(caches->slabs->arena, ratio);
	if (!tdma_caches_may_run(caches))
		tdma_caches_stop(caches);
}

static void free_cache(struct tdma_cache *cache)
{
	for (size_t class = 0; class < TDMA_CLASSES; class++)
		free(cache->bins[class].blocks);
	free(cache);
}

void tdma_caches_detach(struct tdma_caches *caches)
{
	tdma_assert_held(&caches->ledger->lock);
	while (caches->first) {
		struct tdma_cache *cache = caches->first;

		tdma_assert(!is_running(cache));
		caches->first = cache->next_in_set;
		store_release(&cache->ledger, NULL);
	}
}

void tdma_caches_free_foreign(struct tdma_caches *caches)
{
	for (struct tdma_cache **link = &caches->first, *cache; (cache = *link);) {
		if (cache->thread == &tdma_thread) {
			link = &cache->next_in_set;
			continue;
		}
		*link = cache->next_in_set;
		free_cache(cache);
	}
}

static void flush_and_unlink(struct tdma_cache *cache)
{
	struct tdma_ledger *ledger = load_acquire(&cache->ledger);
	struct tdma_cache **link;

	if (!ledger)
		return;
	tdma_lock(&ledger->lock);
	if (load_relaxed(&cache->ledger)) {
		flush(cache);
		for (link = &cache->set->first; *link != cache; link = &(*link)->next_in_set)
			continue;
		*link = cache->next_in_set;
		tdma_caches_stop_if_due(cache->set);
	}
	tdma_unlock(&ledger->lock);
}

static void exit_thread(void *unused)
{
	tdma_thread.exiting = true;
	tdma_thread.cache = &stopped;
	while (tdma_thread.caches) {
		struct tdma_cache *cache = tdma_thread.caches;

		tdma_thread.caches = cache->next_in_thread;
		flush_and_unlink(cache);
		free_cache(cache);
	}
}

void tdma_cache_global_init(void)
{
	caches_supported = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
			   !pthread_key_create(&exit_key, exit_thread);
}

bool tdma_cache_switch(const struct tdma_ledger *ledger)
{
	if (!ledger || load_relaxed(&tdma_thread.cache->ledger) == ledger)
		return false;
	for (struct tdma_cache *cache = tdma_thread.caches; cache; cache = cache->next_in_thread) {
		if (load_relaxed(&cache->ledger) == ledger) {
			tdma_thread.cache = cache;
			return true;
		}
	}
	return false;
}

static void free_detached(void)
{
	tdma_thread.cache = &stopped;
	for (struct tdma_cache **link = &tdma_thread.caches, *cache; (cache = *link);) {
		if (load_acquire(&cache->ledger)) {
			link = &cache->next_in_thread;
			continue;
		}
		*link = cache->next_in_thread;
		free_cache(cache);
	}
}

/* The lowest of the least used lanes, so that a new thread reuses an exited one's slabs. */
static size_t choose_lane(const struct tdma_caches *caches)
{
	size_t users[TDMA_LANES] = {}, best = 0;

	for_each_cache(cache, caches)
		users[cache->lane]++;
	for (size_t lane = 1; lane < TDMA_LANES; lane++)
		best = users[lane] < users[best] ? lane : best;
	return best;
}

static __cold_path struct tdma_cache *create(struct tdma_caches *caches)
{
	struct tdma_cache *cache;

	if (!caches_supported || tdma_thread.exiting || pthread_setspecific(exit_key, &tdma_thread))
		return NULL;
	free_detached();
	cache = aligned_alloc(CACHE_LINE, sizeof(*cache));
	if (!cache)
		return NULL;
	*cache = (struct tdma_cache){
		.ledger_key = &stopped,
		.arena_key = &stopped,
		.ledger = caches->ledger,
		.set = caches,
		.next_in_set = caches->first,
		.next_in_thread = tdma_thread.caches,
		.thread = &tdma_thread,
		.lane = choose_lane(caches),
	};
	caches->first = cache;
	tdma_thread.caches = cache;
	tdma_thread.cache = cache;
	return cache;
}

static __cold_path int create_bin(struct tdma_bin *bin, size_t class)
{
	size_t fits = USUAL_BIN_BYTES / tdma_class_sizes[class];
	size_t capacity = min_size(max_size(fits, FEWEST_CACHED), MOST_CACHED);
	size_t size = align_up(capacity * sizeof(*bin->blocks), CACHE_LINE);

	bin->blocks = aligned_alloc(CACHE_LINE, size);
	bin->capacity = bin->blocks ? capacity : 0;
	return bin->blocks ? 0 : -ENOMEM;
}

struct tdma_cache *tdma_cache_start(struct tdma_caches *caches, size_t class)
{
	struct tdma_ledger *ledger = caches->ledger;
	struct tdma_cache *cache;

	if (!tdma_caches_may_run(caches))
		return NULL;
	if (load_relaxed(&tdma_thread.cache->ledger) != ledger && !tdma_cache_switch(ledger) &&
	    !create(caches))
		return NULL;
	cache = tdma_thread.cache;
	if (unlikely(!cache->bins[class].capacity) && create_bin(&cache->bins[class], class))
		return NULL;
	store_relaxed(&cache->ledger_key, ledger);
	store_relaxed(&cache->arena_key, caches->slabs->arena);
	return cache;
}

/* Batches start empty and double, so that a rarely used size caches nothing. */
void tdma_cache_refill(struct tdma_cache *cache, size_t class)
{
	struct tdma_ledger *ledger = cache->set->ledger;
	struct tdma_bin *bin = &cache->bins[class];
	size_t size = tdma_class_sizes[class], count = blocks_in(bin);
	struct tdma_slab *slab;

	while (count < bin->batch && tdma_within_limit(ledger, size) &&
	       (slab = tdma_slab_get(cache->set->slabs, cache->lane, class))) {
		size_t index = tdma_slab_take_block(slab);

		bin->blocks[count++] = (struct tdma_cached_block){
			.block = (void *)(slab->start + index * size),
			.state = &slab->states[index],
		};
		tdma_ledger_charge(ledger, size);
	}
	set_blocks(bin, count);
	bin->batch = min_size(2 * bin->batch + 1, bin->capacity / 2);
}

void tdma_cache_flush_if_full(struct tdma_cache *cache, size_t class)
{
	struct tdma_bin *bin = &cache->bins[class];

	if (blocks_in(bin) == bin->capacity)
		flush_bin(cache, class, bin->capacity / 2);
}

void tdma_caches_add_stats(const struct tdma_caches *caches, struct tdma_stats *stats)
{
	for_each_cache(cache, caches) {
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
