/* SPDX-License-Identifier: MIT */
/*
 * The heap's search trees. They are treaps: each extent has a fixed, random
 * priority and sits below those with a higher one, which keeps the expected
 * depth logarithmic with no rebalancing.
 */
#ifndef TDMA_HEAP_TREE_H
#define TDMA_HEAP_TREE_H

#include "heap/extent.h"

#define TDMA_BINS_PER_DOUBLING 64

static inline unsigned int tdma_bin_of(size_t size)
{
	size_t units = size / TDMA_HEAP_UNIT;
	unsigned int shift = highest_bit(units | TDMA_BINS_PER_DOUBLING) -
			     highest_bit(TDMA_BINS_PER_DOUBLING);

	return shift * TDMA_BINS_PER_DOUBLING + (unsigned int)(units >> shift);
}

static inline bool tdma_tree_precedes(const struct tdma_extent *e, size_t size, size_t offset)
{
	return e->size < size || (e->size == size && e->offset < offset);
}

/* Free extents are in order of size and then offset, and holes of offset alone. */
static inline bool tdma_tree_before(const struct tdma_extent *a, const struct tdma_extent *b)
{
	if (a->kind == TDMA_EXTENT_HOLE)
		return a->offset < b->offset;
	return tdma_tree_precedes(a, b->size, b->offset);
}

static inline void tdma_tree_attach(struct tdma_extent **link, struct tdma_extent *e)
{
	*link = e;
	e->link = link;
}

void tdma_tree_insert_among(struct tdma_extent **root, struct tdma_extent *e);
void tdma_tree_remove_inner(struct tdma_extent *e);

static inline void tdma_tree_insert(struct tdma_extent **root, struct tdma_extent *e)
{
	e->left = NULL;
	e->right = NULL;
	if (likely(!*root))
		tdma_tree_attach(root, e);
	else
		tdma_tree_insert_among(root, e);
}

static inline void tdma_tree_remove(struct tdma_extent *e)
{
	if (likely(!e->left && !e->right))
		*e->link = NULL;
	else
		tdma_tree_remove_inner(e);
}

static inline struct tdma_extent *tdma_tree_ceiling(struct tdma_extent *e, size_t size,
						    size_t offset)
{
	struct tdma_extent *best = NULL;

	while (e) {
		bool too_early = tdma_tree_precedes(e, size, offset);

		best = too_early ? best : e;
		e = too_early ? e->right : e->left;
	}
	return best;
}

#endif /* TDMA_HEAP_TREE_H */
