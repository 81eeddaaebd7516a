/* SPDX-License-Identifier: MIT */
/*
 * The heap layer: best fit over a range of offsets. It never touches the memory, and its caller
 * does the locking.
 *
 * The range is cut into extents, which form a list in order of offset. An extent is used, free, or
 * a hole: a part of the range that the heap does not own. Free extents are also sorted by size into
 * bins, 64 for each power of two, and a bitmap finds the next bin that is not empty. Each
 * bin is a search tree, so the fit is exact; most hold one extent or none. Holes have one tree of
 * their own.
 *
 * heap.c changes a heap, find.c searches it and check.c verifies it.
 */
#ifndef TDMA_HEAP_HEAP_H
#define TDMA_HEAP_HEAP_H

#include "heap/descriptor.h"

/*
 * Invariants, for each extent e:
 *
 *   e->next->offset == e->offset + e->size
 *   e->next->kind != e->kind, unless they are used or e->next->starts_range
 *   e is in bins[tdma_bin_of(e->size)] if it is free, and in holes if it is one
 *   used_bytes == sum of the used extents; owned_bytes == used_bytes + sum of the free extents
 */
struct tdma_heap {
	struct tdma_extent **bins;
	unsigned int nr_bins;
	size_t used_bytes;
	size_t avoid_from;		/* see tdma_heap_fit(); SIZE_MAX for none */
	struct tdma_descriptors descriptors;
	uint64_t filled_bins[64];	/* a bit for each bin that is not empty, and for nr_bins */

	size_t owned_bytes;		/* used or free */
	struct tdma_extent *holes;	/* a search tree, by offset */
	struct tdma_extent head, tail;
};

#define tdma_for_each_extent(e, heap)							\
	for (struct tdma_extent *(e) = (heap)->head.next; (e)->kind != TDMA_EXTENT_END;	\
	     (e) = (e)->next)

/* The heap starts as one hole. No free extent may exceed @largest. Returns 0 or -ENOMEM. */
int tdma_heap_init(struct tdma_heap *heap, size_t offset, size_t size, size_t largest);
void tdma_heap_destroy(struct tdma_heap *heap);

/* The bytes of ordinary memory that it holds. */
size_t tdma_heap_bookkeeping(const struct tdma_heap *heap);

/*
 * Allocates the descriptors for the next take, adopt or split, so that it cannot fail. Returns 0
 * or -ENOMEM.
 */
static inline int tdma_heap_preload(struct tdma_heap *heap)
{
	const struct tdma_extent *spare = heap->descriptors.spares;

	return likely(spare && spare->next) ? 0 : tdma_descriptors_refill(&heap->descriptors);
}

/* Free to used: a part of @from. */
struct tdma_extent *tdma_heap_take(struct tdma_heap *heap, struct tdma_extent *from,
				   size_t offset, size_t size);
/* Used to free. Returns the extent that it merged into. */
struct tdma_extent *tdma_heap_put(struct tdma_heap *heap, struct tdma_extent *e, bool zeroed);
/* Hole to used: a part of @hole. */
struct tdma_extent *tdma_heap_adopt(struct tdma_heap *heap, struct tdma_extent *hole,
				    size_t offset, size_t size);
/* Used to hole. Returns the hole that it merged into. */
struct tdma_extent *tdma_heap_drop(struct tdma_heap *heap, struct tdma_extent *e);
/* Cuts a used extent down to @size, and returns the rest as another. */
struct tdma_extent *tdma_heap_split(struct tdma_heap *heap, struct tdma_extent *e, size_t size);
/* Makes one used extent of @e and the next. */
void tdma_heap_join(struct tdma_heap *heap, struct tdma_extent *e);

#endif /* TDMA_HEAP_HEAP_H */
