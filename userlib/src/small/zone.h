/* SPDX-License-Identifier: MIT */
/*
 * Where slabs lie. One that outlives its large neighbours parts their space, so
 * slabs have granules of their own, called zones, at the far end of the pool.
 * A zone is a used extent of the arena's heap, and is cut up by a second heap.
 * All of this needs the allocator's lock.
 */
#ifndef TDMA_ZONE_H
#define TDMA_ZONE_H

#include "heap/heap.h"

struct tdma_arena;

struct tdma_zones {
	struct tdma_heap heap;
	uintptr_t floor;	/* the far end has come down to here */
	bool blocked;		/* and can come no further */
	bool enabled;		/* not where a granule is much to spare */
};

/* Returns 0 or -ENOMEM. */
int tdma_zones_init(struct tdma_arena *arena);
/* After a trim, or once there is a reserve: tries the far end afresh. */
void tdma_zones_restart(struct tdma_arena *arena);

/* A used extent of whole pages; or NULL if the arena has to grow by a granule. */
struct tdma_extent *tdma_zone_take(struct tdma_arena *arena, size_t size);
/* Takes a slab's extent back, in a zone or not. */
void tdma_zone_put(struct tdma_arena *arena, struct tdma_extent *e);

#endif /* TDMA_ZONE_H */
