/* SPDX-License-Identifier: MIT */
/*
 * Caches of large buffers, one for each processor, so that threads need not queue for the ledger's
 * lock. They cost tightness: a size is rounded up to a class, four for each power of two, and a
 * cached extent cannot merge. So they are active only while the lock is contended, the allocator
 * has no limit, and less than half of its pool is in use.
 *
 * Each cache has a lock of its own, which is taken after the ledger's. A buffer moves between
 * TDMA_USE_CACHEABLE and TDMA_USE_CACHED under that alone. Whoever looks it up under the ledger's
 * lock first makes it an ordinary buffer, with tdma_make_uncacheable(). A cached extent stays
 * charged, and its checksum covers its size in place of the requested size.
 */
#ifndef TDMA_SMALL_CPU_CACHE_H
#define TDMA_SMALL_CPU_CACHE_H

#include <tdma/tdma.h>

#include "arena/arena.h"
#include "small/use.h"

#define TDMA_CPU_CACHE_MAX ((size_t)64 << 20)

/*
 * Invariant: budget_bytes == the sum of the caches' budgets <= allocated_bytes / 4. A cache holds
 * no more than its budget, or else at most two extents of up to a granule each.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it avoids false sharing */
struct tdma_cpu_caches {
	/* Read without the ledger's lock, and so apart from what changes under it. */
	atomic_bool active;
	struct tdma_cpu_cache *caches;	/* never freed, as they have locks */
	size_t nr_caches;

	struct tdma_arena *arena __cache_aligned;	/* while active */
	size_t budget_bytes;
	size_t nr_running;
	unsigned int contention;
};

/* Rounds a large size up to its class. */
static inline size_t tdma_cpu_cache_span(size_t size)
{
	return align_up(size, (size_t)1 << (highest_bit(size - 1) - 2));
}

static inline bool tdma_cpu_caches_active(const struct tdma_cpu_caches *set)
{
	return load_acquire(&set->active);
}

/* These two are for active caches, and must be called without the ledger's lock. */

/* Returns a buffer of @size bytes, or NULL. */
void *tdma_cpu_cache_pop(struct tdma_cpu_caches *set, size_t size);
/* Frees @addr, if it is a cacheable buffer and there is room for it. */
bool tdma_cpu_cache_push(struct tdma_cpu_caches *set, struct tdma_map_leaf *leaf, uintptr_t addr);

/* The rest need it. */

/* Counts one use of the ledger's lock for a large buffer, and activates or stops the caches. */
void tdma_cpu_caches_count_lock(struct tdma_cpu_caches *set, struct tdma_arena *arena,
				bool contended, size_t total_bytes);
/* After a push has failed: renews this processor's budget, and frees some of what it holds. */
void tdma_cpu_cache_make_room(struct tdma_cpu_caches *set);
/* Gives all that they hold back to the arena, and deactivates them. */
void tdma_cpu_caches_stop(struct tdma_cpu_caches *set);
/* In a forked child, where they are stopped: the parent's other threads may have held the locks. */
void tdma_cpu_caches_reset_locks(struct tdma_cpu_caches *set);
/* Corrects the counters in @stats for what is in the caches. */
void tdma_cpu_caches_add_stats(struct tdma_cpu_caches *set, struct tdma_stats *stats);

static inline bool tdma_cpu_caches_exceed_budget(const struct tdma_cpu_caches *set,
						 const struct tdma_ledger *ledger)
{
	return set->budget_bytes > ledger->allocated_bytes / 4;
}

/* For a large extent in the page map. Returns false if it is in a cache, and so is no buffer. */
bool tdma_make_uncacheable(struct tdma_extent *e);

#endif /* TDMA_SMALL_CPU_CACHE_H */
