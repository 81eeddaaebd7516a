/* SPDX-License-Identifier: MIT */
/*
 * One cached block keeps its whole granule from other processes, and the fast path keeps no count
 * from which to tell when a granule holds nothing else. So one live block of a granule is marked as
 * its anchor, and only a free of that block reports back. An anchored granule is certainly in use.
 * Any other might be held by caches alone, so bounding their number bounds what caches can pin.
 *
 * Anchors are looked for only when that bound is exceeded. Every function needs the ledger's lock.
 */
#ifndef TDMA_SMALL_ANCHOR_H
#define TDMA_SMALL_ANCHOR_H

#include "small/block.h"

/* The granules in which slabs start. Each is anchored, or else on the list. */
struct tdma_anchors {
	struct tdma_slab_granule *unanchored;
	size_t nr_unanchored;
	struct tdma_slab_granule *spares;
	uint32_t seed;
};

/* Must succeed before each tdma_anchors_add_slab(). Returns 0 or -ENOMEM. */
int tdma_anchors_preload(struct tdma_anchors *anchors, struct tdma_ledger *ledger);
void tdma_anchors_free_spares(struct tdma_anchors *anchors, struct tdma_ledger *ledger);

void tdma_anchors_add_slab(struct tdma_anchors *anchors, struct tdma_slab *slab);
void tdma_anchors_remove_slab(struct tdma_anchors *anchors, struct tdma_slab *slab);

/* Unanchors @slab's granule if its anchor is in @slab, and has been freed. */
void tdma_anchors_drop_if_freed(struct tdma_anchors *anchors, struct tdma_slab *slab);
/*
 * Anchors each granule that has a live block. If other threads may be freeing, @barrier must make
 * them all run a memory barrier; otherwise it is NULL.
 */
void tdma_anchors_search(struct tdma_anchors *anchors, void (*barrier)(void));

#endif /* TDMA_SMALL_ANCHOR_H */
