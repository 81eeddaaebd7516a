/* SPDX-License-Identifier: MIT */
/*
 * The holes in which an arena tries to grow: the lowest few, and then the one above all that it
 * has. Any number may be too small or belong to other clients, and each try is a system call. The
 * backend finds the rest, when it is asked for a range anywhere.
 */
#ifndef TDMA_ARENA_HOLES_H
#define TDMA_ARENA_HOLES_H

#include "heap/find.h"

#define TDMA_HOLES_SEEN		32
#define TDMA_HOLES_TRIED	8

/* It starts as zeroes. */
struct tdma_hole_search {
	uintptr_t at;
	unsigned int seen;
	unsigned int tries;	/* the caller counts these */
};

/* Returns NULL at the end. The heap may change between calls. */
static inline struct tdma_extent *tdma_next_hole_to_try(const struct tdma_heap *heap,
							struct tdma_hole_search *search)
{
	struct tdma_extent *hole;

	if (search->seen++ >= TDMA_HOLES_SEEN || search->tries >= TDMA_HOLES_TRIED)
		search->at = max_size(search->at, heap->tail.prev->offset);
	hole = tdma_heap_next_hole(heap, search->at);
	if (hole)
		search->at = tdma_extent_end(hole);
	return hole;
}

#endif /* TDMA_ARENA_HOLES_H */
