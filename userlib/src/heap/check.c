// SPDX-License-Identifier: MIT
#include "heap/check.h"
#include "heap/tree.h"

/* An in-order walk over all the bins, or over the holes. */
struct walk {
	const struct tdma_extent *last;
	size_t left_to_see;
	enum tdma_extent_kind kind;
	unsigned int bin;
};

static bool tree_is_valid(struct walk *walk, struct tdma_extent *const *link, uint32_t priority)
{
	const struct tdma_extent *e = *link;

	if (!e)
		return true;
	if (!walk->left_to_see-- || e->link != link || e->kind != walk->kind ||
	    e->priority > priority || !tree_is_valid(walk, &e->left, e->priority))
		return false;
	if (e->kind == TDMA_EXTENT_FREE &&
	    (e->bin != walk->bin || tdma_bin_of(e->size) != walk->bin))
		return false;
	if (e->priority >= TDMA_UNSORTED)
		return !e->left && e->priority < TDMA_UNSORTED + TDMA_MAX_UNSORTED &&
		       tree_is_valid(walk, &e->right, e->priority - 1);
	if (walk->last && !tdma_tree_before(walk->last, e))
		return false;
	walk->last = e;
	return tree_is_valid(walk, &e->right, e->priority);
}

static bool bins_are_valid(const struct tdma_heap *heap, size_t count)
{
	struct walk walk = { .kind = TDMA_EXTENT_FREE, .left_to_see = count };

	for (; walk.bin < heap->nr_bins; walk.bin++) {
		uint64_t word = heap->filled_bins[walk.bin / 64];

		if (!heap->bins[walk.bin] != !(word & bit64(walk.bin)) ||
		    !tree_is_valid(&walk, &heap->bins[walk.bin], UINT32_MAX))
			return false;
	}
	return !walk.left_to_see && heap->filled_bins[walk.bin / 64] >> (walk.bin % 64) == 1;
}

static bool holes_are_valid(const struct tdma_heap *heap, size_t count)
{
	struct walk walk = { .kind = TDMA_EXTENT_HOLE, .left_to_see = count };

	return tree_is_valid(&walk, &heap->holes, TDMA_UNSORTED - 1) && !walk.left_to_see;
}

const char *tdma_heap_check(const struct tdma_heap *heap)
{
	size_t count[TDMA_EXTENT_END] = {}, bytes[TDMA_EXTENT_END] = {};
	const struct tdma_extent *prev = &heap->head;

	for (const struct tdma_extent *e = prev->next;; prev = e, e = e->next) {
		if (e->prev != prev || e->offset != tdma_extent_end(prev))
			return "the extents do not follow one another";
		if (e == &heap->tail)
			break;
		if (e->kind >= TDMA_EXTENT_END || !e->size || e->size % TDMA_HEAP_UNIT)
			return "an extent has an impossible kind or size";
		if (e->kind != TDMA_EXTENT_USED && e->kind == prev->kind && !e->starts_range)
			return "two neighbours were not merged";
		count[e->kind]++;
		bytes[e->kind] += e->size;
	}
	if (bytes[TDMA_EXTENT_USED] != heap->used_bytes ||
	    bytes[TDMA_EXTENT_USED] + bytes[TDMA_EXTENT_FREE] != heap->owned_bytes)
		return "the extents do not add up to the heap's counters";
	if (!bins_are_valid(heap, count[TDMA_EXTENT_FREE]))
		return "the index of free extents is wrong";
	if (!holes_are_valid(heap, count[TDMA_EXTENT_HOLE]))
		return "the index of holes is wrong";
	return NULL;
}
