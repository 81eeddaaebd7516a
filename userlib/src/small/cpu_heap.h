/* SPDX-License-Identifier: MIT */
/*
 * Heaps of large buffers, one for each processor, so that threads need not queue for the ledger's
 * lock. A CPU heap has a lock of its own, which is taken after the ledger's. It borrows chunks of
 * whole granules from the arena, which stay charged in full, and places buffers in them by best
 * fit. That costs tightness. So CPU heaps are active only while the ledger's lock is contended, the
 * allocator has no limit, and less than half of its pool is in use.
 *
 * They serve only plain allocations and frees. For anything else they are dissolved: their buffers
 * become ordinary extents of the arena, where they are, and the rest of each chunk is freed.
 */
#ifndef TDMA_SMALL_CPU_HEAP_H
#define TDMA_SMALL_CPU_HEAP_H

#include <tdma/tdma.h>

#include "arena/arena.h"

#define TDMA_CPU_HEAP_MAX ((size_t)64 << 20)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it avoids false sharing */
struct tdma_cpu_heaps {
	/* Read without the ledger's lock, and so apart from what changes under it. */
	atomic_bool active;
	struct tdma_cpu_heap *heaps;	/* never freed, as they have locks */
	size_t nr_heaps;

	struct tdma_arena *arena __cache_aligned;	/* while active */
	const struct tdma_cpu_heap *last_borrower;
	unsigned int streak;
	unsigned int contention;
	unsigned int cooldown;		/* uses of the lock before they may be active again */
};

static inline bool tdma_cpu_heaps_active(const struct tdma_cpu_heaps *set)
{
	return load_acquire(&set->active);
}

/* Whether a CPU heap has borrowed the granule at @addr. It changes only under the ledger's lock. */
static inline bool tdma_is_borrowed(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_acquire(&tdma_map_granule(leaf, addr)->borrower);
}

/* These two must be called without the ledger's lock, and only once the heaps have been active. */

/* Returns a buffer, or NULL if this processor's heap has to grow. @align is 64 to a page. */
void *tdma_cpu_heap_alloc(struct tdma_cpu_heaps *set, size_t size, size_t align);
/* Returns whether @addr was a buffer of a CPU heap. @now_sparse asks for the next function. */
bool tdma_cpu_heap_free(struct tdma_cpu_heaps *set, struct tdma_map_leaf *leaf, uintptr_t addr,
			bool *now_sparse);

/* The rest need it. */

/* Dissolves each heap that has more than 8 MiB plus its buffers' bytes free. */
void tdma_cpu_heaps_dissolve_sparse(struct tdma_cpu_heaps *set);
/* Counts one use of the ledger's lock for a large buffer, and may activate the heaps. */
void tdma_cpu_heaps_count_lock(struct tdma_cpu_heaps *set, struct tdma_arena *arena,
			       bool contended, size_t total_bytes);
/* Grows this processor's heap, and allocates from it. If it cannot, it stops them all. */
void *tdma_cpu_heap_grow_and_alloc(struct tdma_cpu_heaps *set, size_t size, size_t align,
				   size_t total_bytes);
/* Dissolves and deactivates them all. */
void tdma_cpu_heaps_stop(struct tdma_cpu_heaps *set);
/* In a forked child, where they are stopped: the parent's other threads may have held the locks. */
void tdma_cpu_heaps_reset_locks(struct tdma_cpu_heaps *set);
/* Corrects the counters in @stats for what is free in the heaps. */
void tdma_cpu_heaps_add_stats(struct tdma_cpu_heaps *set, struct tdma_stats *stats);

#endif /* TDMA_SMALL_CPU_HEAP_H */
