/* SPDX-License-Identifier: MIT */
/*
 * The heap's search trees. They are treaps: each extent has a random priority and sits below those
 * with a higher one, which keeps the expected depth logarithmic with no rebalancing.
 *
 * Most free extents are merged or taken soon after they are made, so sorting them would be wasted.
 * The newest few of a tree are therefore unsorted: they form a list above its root, linked by
 * right, and are added and removed with no branch that is hard to predict.
 *
 * An extent's room is what is left of it from its first aligned address on. No order suits every
 * alignment, so a search that finds no room in a subtree notes the most that there is at the
 * subtree's root. That room bound turns later searches away, until the subtree gains an extent.
 */
#ifndef TDMA_HEAP_TREE_H
#define TDMA_HEAP_TREE_H

#include "heap/descriptor.h"

#define TDMA_BINS_PER_DOUBLING	64
/* Priorities from this one up mark unsorted extents, and count them. */
#define TDMA_UNSORTED		(1U << 31)
#define TDMA_MAX_UNSORTED	8

static inline unsigned int tdma_bin_of(size_t size)
{
	size_t units = size / TDMA_HEAP_UNIT;
	unsigned int shift = highest_bit(units | TDMA_BINS_PER_DOUBLING) -
			     highest_bit(TDMA_BINS_PER_DOUBLING);

	return shift * TDMA_BINS_PER_DOUBLING + (unsigned int)(units >> shift);
}

static inline bool tdma_tree_precedes(const struct tdma_extent *e, size_t size, size_t offset)
{
	return e->size < size + (e->offset < offset);
}

/* Free extents are in order of size and then offset, and holes of offset alone. */
static inline bool tdma_tree_before(const struct tdma_extent *a, const struct tdma_extent *b)
{
	if (a->kind == TDMA_EXTENT_HOLE)
		return a->offset < b->offset;
	return tdma_tree_precedes(a, b->size, b->offset);
}

static inline bool tdma_tree_is_leaf(const struct tdma_extent *e)
{
	return !((uintptr_t)e->left | (uintptr_t)e->right);
}

static inline size_t tdma_room(const struct tdma_extent *e, size_t align)
{
	return e->size - min_size(-e->offset & (align - 1), e->size);
}

/* The tree must have no unsorted extents. */
void tdma_tree_insert(struct tdma_extent **root, struct tdma_extent *e);
void tdma_tree_sort(struct tdma_extent **root);
void tdma_tree_remove_inner(struct tdma_extent *e);

/* Adds @e unsorted. */
static inline void tdma_tree_push(struct tdma_extent **root, struct tdma_extent *e)
{
	struct tdma_extent *old = *root, *below = old ?: e;
	uint32_t priority;

	e->priority = 0;
	priority = max_size(below->priority + 1, TDMA_UNSORTED);
	e->priority = priority;
	e->left = NULL;
	e->right = old;
	below->link = &e->right;
	e->link = root;
	*root = e;
	if (unlikely(priority == TDMA_UNSORTED + TDMA_MAX_UNSORTED))
		tdma_tree_sort(root);
}

static inline void tdma_tree_remove(struct tdma_extent *e)
{
	struct tdma_extent **link = e->link, *right = e->right;

	if (unlikely(e->left)) {
		tdma_tree_remove_inner(e);
		return;
	}
	*link = right;
	(right ?: e)->link = link;
}

/* The first free extent of the tree @e at or after (@size, @offset), or NULL. */
struct tdma_extent *tdma_tree_ceiling(struct tdma_extent *e, size_t size, size_t offset);

struct tdma_room_search {
	struct tdma_descriptors *descriptors;
	const struct tdma_extent *after;
	size_t size, align;
};

/* The first of the tree @e, after search->after, that has room for the request; or NULL. */
struct tdma_extent *tdma_tree_next_with_room(struct tdma_extent *e,
					     const struct tdma_room_search *search);

#endif /* TDMA_HEAP_TREE_H */
