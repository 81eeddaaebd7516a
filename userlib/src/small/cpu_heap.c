// SPDX-License-Identifier: MIT
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/cancel.h"
#include "small/class.h"
#include "small/cpu_cache.h"

#define CLASSES		44	/* from 32 KiB to TDMA_CPU_CACHE_MAX */
#define DEPTH		16
#define MOST_CACHES	64	/* further processors share them */
#define ALWAYS_CACHED	2

/* Each wait for the lock adds to the score, and each use without one takes one off. */
#define CONTENTION_PER_WAIT	64
#define CONTENTION_TO_START	256
#define CONTENTION_MAX		4096

struct tdma_cpu_cache {
	struct tdma_lock lock;
	struct tdma_arena *arena;	/* NULL while it is stopped */
	size_t bytes, budget, count;
	uint64_t allocations;
	size_t largest_allocation;
	size_t next_victim;
	uint8_t depths[CLASSES];
	struct tdma_extent *bins[CLASSES][DEPTH];
} __cache_aligned;

static size_t class_of(size_t size)
{
	unsigned int shift = highest_bit(size - 1) - 2;

	return 4 * (shift - (highest_bit(TDMA_SMALL_MAX) - 2)) + ((size - 1) >> shift) - 4;
}

static struct tdma_cpu_cache *lock_local(struct tdma_cpu_caches *set)
{
	struct tdma_cpu_cache *cache = &set->caches[sched_getcpu() & (set->nr_caches - 1)];

	tdma_lock(&cache->lock);
	return cache;
}

static struct tdma_extent *remove_top(struct tdma_cpu_cache *cache, size_t class)
{
	struct tdma_extent *e = cache->bins[class][--cache->depths[class]];

	cache->bytes -= e->size;
	cache->count--;
	return e;
}

void *tdma_cpu_cache_pop(struct tdma_cpu_caches *set, size_t size)
{
	struct tdma_cpu_cache *cache = lock_local(set);
	size_t class = class_of(size);
	void *ptr = NULL;

	if (cache->depths[class]) {
		struct tdma_extent *e = remove_top(cache, class);

		cache->allocations++;
		cache->largest_allocation = max_size(cache->largest_allocation, e->size);
		ptr = (void *)e->offset;
		store_relaxed(&e->requested, size);
		store_release(&e->use, TDMA_USE_CACHEABLE);
	}
	tdma_unlock(&cache->lock);
	return ptr;
}

static bool has_room(const struct tdma_cpu_cache *cache, size_t size)
{
	if (class_of(size) >= CLASSES || cache->depths[class_of(size)] == DEPTH)
		return false;
	return cache->bytes + size <= cache->budget ||
	       (cache->count < ALWAYS_CACHED && size <= GRANULE);
}

static bool try_push(struct tdma_cpu_cache *cache, struct tdma_extent *e, uintptr_t addr)
{
	uint8_t cacheable = TDMA_USE_CACHEABLE;
	size_t class;

	if (!e || load_acquire(&e->use) != TDMA_USE_CACHEABLE || e->offset != addr ||
	    e->kind != TDMA_EXTENT_USED || !has_room(cache, e->size) ||
	    !atomic_compare_exchange_strong(&e->use, &cacheable, TDMA_USE_CACHED))
		return false;
	/* Only now, as tdma_make_uncacheable() changes it. The locked path reports the damage. */
	if (e->checksum != tdma_extent_checksum(e, e->size)) {
		store_release(&e->use, TDMA_USE_CACHEABLE);
		return false;
	}
	class = class_of(e->size);
	cache->bins[class][cache->depths[class]++] = e;
	cache->bytes += e->size;
	cache->count++;
	return true;
}

/* Descriptors are freed only while the caches are stopped, so even a bad @addr is safe. */
bool tdma_cpu_cache_push(struct tdma_cpu_caches *set, struct tdma_map_leaf *leaf, uintptr_t addr)
{
	struct tdma_cpu_cache *cache = lock_local(set);
	bool pushed = cache->arena && cache->arena == tdma_map_arena(leaf, addr) &&
		      try_push(cache, tdma_map_large(leaf, addr), addr);

	tdma_unlock(&cache->lock);
	return pushed;
}

bool tdma_make_uncacheable(struct tdma_extent *e)
{
	uint8_t use = load_acquire(&e->use);

	if (use != TDMA_USE_CACHEABLE ||
	    !atomic_compare_exchange_strong(&e->use, &use, TDMA_USE_BUFFER))
		return use != TDMA_USE_CACHED;
	/* A damaged checksum stays wrong. */
	e->checksum ^= tdma_extent_checksum(e, e->size) ^
		       tdma_extent_checksum(e, load_relaxed(&e->requested));
	return true;
}

static void evict(struct tdma_cpu_cache *cache, size_t class)
{
	struct tdma_extent *e = remove_top(cache, class);

	tdma_map_remove_large(e->offset);
	tdma_ledger_uncharge(cache->arena->ledger, e->size);
	tdma_arena_put(cache->arena, e, false);
}

/* It goes round the classes, so that one that is no longer used empties in time. */
static void evict_down_to(struct tdma_cpu_cache *cache, size_t bytes)
{
	while (cache->bytes > bytes) {
		cache->next_victim = (cache->next_victim + CLASSES - 1) % CLASSES;
		if (cache->depths[cache->next_victim])
			evict(cache, cache->next_victim);
	}
}

static void set_budget(struct tdma_cpu_caches *set, struct tdma_cpu_cache *cache, size_t budget)
{
	set->budget_bytes += budget - cache->budget;
	cache->budget = budget;
}

/* Budgets add up to a fifth of what is allocated, so that they outlast small changes in that. */
void tdma_cpu_cache_make_room(struct tdma_cpu_caches *set)
{
	struct tdma_cpu_cache *cache = lock_local(set);
	size_t total = set->arena->ledger->allocated_bytes / 5;
	size_t others = set->budget_bytes - cache->budget;

	tdma_assert_arena_locked(set->arena);
	set->nr_running += !cache->arena;
	cache->arena = set->arena;
	set_budget(set, cache, min_size(total / set->nr_running, total - min_size(total, others)));
	evict_down_to(cache, cache->budget / 8 * 7);
	tdma_unlock(&cache->lock);
}

void tdma_cpu_caches_stop(struct tdma_cpu_caches *set)
{
	set->contention = 0;
	if (!set->arena)
		return;
	tdma_assert_arena_locked(set->arena);
	store_relaxed(&set->active, false);
	for (struct tdma_cpu_cache *cache = set->caches; set->nr_running; cache++) {
		if (!cache->arena)
			continue;
		tdma_lock(&cache->lock);
		evict_down_to(cache, 0);
		set_budget(set, cache, 0);
		tdma_ledger_count(set->arena->ledger, cache->allocations,
				  cache->largest_allocation);
		cache->allocations = 0;
		cache->largest_allocation = 0;
		cache->arena = NULL;
		tdma_unlock(&cache->lock);
		set->nr_running--;
	}
	set->arena = NULL;
}

void tdma_cpu_caches_reset_locks(struct tdma_cpu_caches *set)
{
	for (size_t i = 0; set->caches && i < set->nr_caches; i++)
		set->caches[i].lock = (struct tdma_lock){};
}

static __cold_path void activate(struct tdma_cpu_caches *set, struct tdma_arena *arena)
{
	if (!set->caches) {
		TDMA_DEFER_CANCEL;
		size_t processors = min_size(get_nprocs_conf(), MOST_CACHES);

		set->nr_caches = (size_t)1 << highest_bit(2 * processors - 1);
		set->caches = aligned_alloc(CACHE_LINE, set->nr_caches * sizeof(*set->caches));
		if (!set->caches)
			return;
		memset(set->caches, 0, set->nr_caches * sizeof(*set->caches));
	}
	set->arena = arena;
	store_release(&set->active, true);
}

void tdma_cpu_caches_count_lock(struct tdma_cpu_caches *set, struct tdma_arena *arena,
				bool contended, size_t total_bytes)
{
	const struct tdma_ledger *ledger = arena->ledger;

	tdma_assert_arena_locked(arena);
	if (contended)
		set->contention = min_size(set->contention + CONTENTION_PER_WAIT, CONTENTION_MAX);
	else if (set->contention)
		set->contention--;
	if (!set->contention || ledger->limit != SIZE_MAX ||
	    ledger->allocated_bytes >= total_bytes / 2)
		tdma_cpu_caches_stop(set);
	else if (!set->arena && set->contention >= CONTENTION_TO_START)
		activate(set, arena);
}

void tdma_cpu_caches_add_stats(struct tdma_cpu_caches *set, struct tdma_stats *stats)
{
	for (size_t i = 0; set->caches && i < set->nr_caches; i++) {
		struct tdma_cpu_cache *cache = &set->caches[i];

		stats->bookkeeping_bytes += sizeof(*cache);
		if (!cache->arena)
			continue;
		tdma_lock(&cache->lock);
		stats->allocations += cache->allocations;
		if (cache->largest_allocation > stats->largest_allocation)
			stats->largest_allocation = cache->largest_allocation;
		/* An extent on its way from one processor to another may count twice. */
		stats->bytes_in_use -= min_size(stats->bytes_in_use, cache->bytes);
		tdma_unlock(&cache->lock);
	}
}
