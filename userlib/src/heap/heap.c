// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "base/assert.h"
#include "heap/heap.h"
#include "heap/tree.h"

static inline __hot_inline void index_add(struct tdma_heap *heap, struct tdma_extent *e,
					  enum tdma_extent_kind kind)
{
	unsigned int bin = tdma_bin_of(e->size);

	e->kind = kind;
	if (kind == TDMA_EXTENT_HOLE) {
		tdma_tree_insert(&heap->holes, e);
		return;
	}
	e->bin = bin;
	heap->filled_bins[bin / 64] |= bit64(bin);
	tdma_tree_push(&heap->bins[bin], e);
}

static inline __hot_inline void index_remove(struct tdma_heap *heap, struct tdma_extent *e,
					     enum tdma_extent_kind kind)
{
	unsigned int bin = e->bin;

	tdma_tree_remove(e);
	if (kind == TDMA_EXTENT_HOLE)
		return;
	/* Branchless, since whether a bin empties is unpredictable. */
	heap->filled_bins[bin / 64] &= ~((uint64_t)!heap->bins[bin] << (bin % 64));
}

static inline struct tdma_extent *split(struct tdma_heap *heap, struct tdma_extent *e, size_t size)
{
	struct tdma_extent *rest = tdma_descriptor_get(&heap->descriptors);

	rest->offset = e->offset + size;
	rest->size = e->size - size;
	rest->starts_range = false;
	rest->prev = e;
	rest->next = e->next;
	e->next->prev = rest;
	e->next = rest;
	e->size = size;
	return rest;
}

/* Makes @first reach to the end of @last, which may be itself. The others become spares. */
static inline void fuse(struct tdma_heap *heap, struct tdma_extent *first, struct tdma_extent *last)
{
	struct tdma_extent *after = last->next;

	/* Both lists are linked by next, so the others move in one piece. */
	last->next = heap->descriptors.spares;
	heap->descriptors.spares = first->next;
	first->size = tdma_extent_end(last) - first->offset;
	first->next = after;
	after->prev = first;
}

static inline __hot_inline struct tdma_extent *carve(struct tdma_heap *heap, struct tdma_extent *e,
						     size_t offset, size_t size,
						     enum tdma_extent_kind kind)
{
	size_t zero_from = e->zero_from;

	tdma_assert(e->kind == kind && size && !((offset | size) % TDMA_HEAP_UNIT));
	tdma_assert(offset >= e->offset && offset + size <= tdma_extent_end(e));
	index_remove(heap, e, kind);
	if (unlikely(offset != e->offset)) {
		struct tdma_extent *front = e;

		e = split(heap, front, offset - front->offset);
		index_add(heap, front, kind);
	}
	if (likely(size != e->size)) {
		struct tdma_extent *back = split(heap, e, size);

		back->zero_from = zero_from;
		index_add(heap, back, kind);
	}
	e->kind = TDMA_EXTENT_USED;
	heap->used_bytes += size;
	return e;
}

/* Whether @neighbour merges across the border at which @right starts. */
static inline bool can_merge(const struct tdma_extent *neighbour, const struct tdma_extent *right,
			     enum tdma_extent_kind kind)
{
	return (neighbour->kind == kind) & !right->starts_range;
}

/*
 * Whether a neighbour is free is a coin toss, so this has no branch on it. Where there is none to
 * merge with, @e stands in for it, made to look like an extent in a tree of its own.
 */
static inline __hot_inline struct tdma_extent *coalesce(struct tdma_heap *heap,
							struct tdma_extent *e, bool zeroed,
							enum tdma_extent_kind kind)
{
	struct tdma_extent *first = select_ptr(can_merge(e->prev, e, kind), e->prev, e);
	struct tdma_extent *last = select_ptr(can_merge(e->next, e->next, kind), e->next, e);
	size_t end = tdma_extent_end(e), zero_from;

	tdma_assert(e->kind == TDMA_EXTENT_USED && heap->used_bytes >= e->size);
	heap->used_bytes -= e->size;
	e->left = NULL;
	e->right = NULL;
	e->link = &e->right;
	e->bin = 0;
	e->zero_from = end;
	index_remove(heap, first, kind);
	index_remove(heap, last, kind);
	zero_from = max_size(last->zero_from, end);
	if (zeroed && zero_from == end)
		zero_from = min_size(first->zero_from, e->offset);
	first->zero_from = zero_from;
	fuse(heap, first, last);
	index_add(heap, first, kind);
	return first;
}

struct tdma_extent *tdma_heap_take(struct tdma_heap *heap, struct tdma_extent *from,
				   size_t offset, size_t size)
{
	return carve(heap, from, offset, size, TDMA_EXTENT_FREE);
}

struct tdma_extent *tdma_heap_put(struct tdma_heap *heap, struct tdma_extent *e, bool zeroed)
{
	if (unlikely(zeroed))
		return coalesce(heap, e, true, TDMA_EXTENT_FREE);
	return coalesce(heap, e, false, TDMA_EXTENT_FREE);
}

struct tdma_extent *tdma_heap_adopt(struct tdma_heap *heap, struct tdma_extent *hole,
				    size_t offset, size_t size)
{
	heap->owned_bytes += size;
	return carve(heap, hole, offset, size, TDMA_EXTENT_HOLE);
}

struct tdma_extent *tdma_heap_drop(struct tdma_heap *heap, struct tdma_extent *e)
{
	heap->owned_bytes -= e->size;
	e->starts_range = false;
	return coalesce(heap, e, false, TDMA_EXTENT_HOLE);
}

struct tdma_extent *tdma_heap_split(struct tdma_heap *heap, struct tdma_extent *e, size_t size)
{
	struct tdma_extent *rest = split(heap, e, size);

	rest->kind = TDMA_EXTENT_USED;
	return rest;
}

void tdma_heap_join(struct tdma_heap *heap, struct tdma_extent *e)
{
	tdma_assert(e->next->kind == TDMA_EXTENT_USED && !e->next->starts_range);
	fuse(heap, e, e->next);
}

int tdma_heap_init(struct tdma_heap *heap, size_t offset, size_t size, size_t largest)
{
	struct tdma_extent *hole;

	*heap = (struct tdma_heap){
		.nr_bins = tdma_bin_of(largest) + 1,
		.avoid_from = SIZE_MAX,
		.head = { .kind = TDMA_EXTENT_END, .offset = offset },
		.tail = { .kind = TDMA_EXTENT_END, .offset = offset + size },
	};
	heap->filled_bins[heap->nr_bins / 64] = bit64(heap->nr_bins);
	heap->bins = calloc(heap->nr_bins + 1, sizeof(struct tdma_extent *));
	if (!heap->bins || tdma_heap_preload(heap)) {
		free(heap->bins);
		heap->bins = NULL;
		return -ENOMEM;
	}
	hole = tdma_descriptor_get(&heap->descriptors);
	*hole = (struct tdma_extent){
		.offset = offset, .size = size, .prev = &heap->head, .next = &heap->tail,
	};
	heap->head.next = hole;
	heap->tail.prev = hole;
	index_add(heap, hole, TDMA_EXTENT_HOLE);
	return 0;
}

void tdma_heap_destroy(struct tdma_heap *heap)
{
	tdma_descriptors_destroy(&heap->descriptors);
	free(heap->bins);
}

size_t tdma_heap_bookkeeping(const struct tdma_heap *heap)
{
	return (heap->nr_bins + 1) * sizeof(struct tdma_extent *) + heap->descriptors.bytes;
}
