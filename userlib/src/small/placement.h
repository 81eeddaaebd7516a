/* SPDX-License-Identifier: MIT */
/*
 * Where slabs are placed. A long-lived slab stops freed neighbours from merging, so slabs get
 * granules of their own, called zones, which grow down from the top of the pool. A zone is a used
 * extent of the arena's heap, and a second heap divides the zones among the slabs.
 *
 * Every function needs the ledger's lock.
 */
#ifndef TDMA_SMALL_ZONE_H
#define TDMA_SMALL_ZONE_H

#include "arena/arena.h"

struct tdma_zones {
	struct tdma_arena *arena;
	struct tdma_heap heap;
	uintptr_t floor;	/* the lowest of the zones at the top of the pool */
	bool blocked;		/* the backend refused the granule below the floor */
	bool enabled;		/* off below 128 MiB */
};

/* @total is the size of the pool or the reserve. Returns 0 or -ENOMEM. */
int tdma_zones_init(struct tdma_zones *zones, struct tdma_arena *arena, size_t total);
void tdma_zones_destroy(struct tdma_zones *zones);
/* If there is no zone, starts again from the top of the pool or the reserve. */
void tdma_zones_reset_floor(struct tdma_zones *zones);

/* A used extent of whole pages, or NULL if the arena has to grow by a granule. */
struct tdma_extent *tdma_zone_take(struct tdma_zones *zones, size_t size);
/* Frees a slab's extent, whether it is in a zone or not. */
void tdma_zone_put(struct tdma_zones *zones, struct tdma_extent *e);

#endif /* TDMA_SMALL_ZONE_H */
