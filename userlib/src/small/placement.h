/* SPDX-License-Identifier: MIT */
/*
 * Where slabs are placed. They are extents of the same heap as large buffers, so whatever is free
 * between them can serve any size. But a long-lived slab stops freed neighbours from merging, so a
 * new slab goes next to another if it can, and slabs grow down from the top of the pool while large
 * buffers grow up from the bottom. Where each grant is registered they do not, since that would
 * need many small grants.
 *
 * What the thread caches hold differs each time that a workload repeats, and so do the gaps at the
 * top. Large buffers avoid those while they are few, so that their own places do repeat.
 *
 * Every function needs the ledger's lock.
 */
#ifndef TDMA_SMALL_PLACEMENT_H
#define TDMA_SMALL_PLACEMENT_H

#include "arena/arena.h"

struct tdma_placement {
	struct tdma_arena *arena;
	struct tdma_extent *frontier;	/* the lowest of the slabs at the top, or NULL */
	struct tdma_extent *rover;	/* a slab with no known gap above it, or NULL */
	size_t slab_bytes;
	bool uses_top;			/* off below 128 MiB, where it would waste a granule */
	bool blocked;			/* the backend refused the granule below the frontier */
};

/* @total is the size of the pool or the reserve. */
void tdma_placement_init(struct tdma_placement *placement, struct tdma_arena *arena, size_t total);

/*
 * Sets @taken to a used extent of @size bytes, cut at a granule boundary if that leaves at least
 * @least. Returns 0, TDMA_NO_ROOM if the arena has to grow, or a fatal error.
 */
int tdma_placement_take(struct tdma_placement *placement, size_t size, size_t least,
			struct tdma_extent **taken);
/* The same, but only from a gap next to a slab, and so with no grant. NULL if there is none. */
struct tdma_extent *tdma_placement_take_beside_slab(struct tdma_placement *placement, size_t size,
						    size_t least);
/* For when it cannot grow: any @size bytes of whole pages, or NULL. */
struct tdma_extent *tdma_placement_take_any(struct tdma_placement *placement, size_t size);
void tdma_placement_put(struct tdma_placement *placement, struct tdma_extent *e);
/* After tdma_heap_preload(): frees all of @e but the @size bytes at @start, and returns those. */
struct tdma_extent *tdma_placement_shrink(struct tdma_placement *placement, struct tdma_extent *e,
					  uintptr_t start, size_t size);

#endif /* TDMA_SMALL_PLACEMENT_H */
