// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "base/assert.h"
#include "heap/heap.h"
#include "heap/tree.h"

#define EXTENTS_PER_CHUNK	32

struct tdma_extent_chunk {
	struct tdma_extent_chunk *next;
	struct tdma_extent extents[EXTENTS_PER_CHUNK];
};

static inline void put_spare(struct tdma_heap *heap, struct tdma_extent *e)
{
	e->next = heap->spares;
	heap->spares = e;
	heap->nr_spares++;
}

static inline struct tdma_extent *get_spare(struct tdma_heap *heap)
{
	struct tdma_extent *e = heap->spares;

	tdma_assert(heap->nr_spares);
	heap->spares = e->next;
	heap->nr_spares--;
	return e;
}

static int add_chunk(struct tdma_heap *heap)
{
	struct tdma_extent_chunk *chunk = malloc(sizeof(*chunk));

	if (!chunk)
		return -ENOMEM;
	chunk->next = heap->chunks;
	heap->chunks = chunk;
	heap->bookkeeping += sizeof(*chunk);
	for (size_t i = 0; i < EXTENTS_PER_CHUNK; i++) {
		uint64_t serial = heap->bookkeeping + i;

		chunk->extents[i].priority = checksum_of(checksum_of(serial, 0), serial);
		put_spare(heap, &chunk->extents[i]);
	}
	return 0;
}

/* Grows by a quarter at a time, so that a warm heap seldom calls malloc(). */
int tdma_heap_add_spares(struct tdma_heap *heap)
{
	size_t goal = heap->bookkeeping + heap->bookkeeping / 4;

	while (!add_chunk(heap) && heap->bookkeeping < goal)
		continue;
	return heap->nr_spares >= 2 ? 0 : -ENOMEM;
}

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
	heap->filled_words |= bit64(bin / 64);
	tdma_tree_insert(&heap->bins[bin], e);
}

static inline __hot_inline void index_remove(struct tdma_heap *heap, struct tdma_extent *e,
					     enum tdma_extent_kind kind)
{
	unsigned int bin = e->bin;

	tdma_tree_remove(e);
	if (kind == TDMA_EXTENT_HOLE)
		return;
	/* Branchless, since whether a bin empties is unpredictable. */
	heap->filled_bins[bin / 64] ^= (uint64_t)!heap->bins[bin] << (bin % 64);
	heap->filled_words ^= (uint64_t)!heap->filled_bins[bin / 64] << (bin / 64);
}

static inline struct tdma_extent *split(struct tdma_heap *heap, struct tdma_extent *e, size_t size)
{
	struct tdma_extent *rest = get_spare(heap);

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

static inline void absorb_next(struct tdma_heap *heap, struct tdma_extent *e)
{
	struct tdma_extent *next = e->next;

	e->size += next->size;
	e->next = next->next;
	e->next->prev = e;
	put_spare(heap, next);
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

static inline void merge_next(struct tdma_heap *heap, struct tdma_extent *e)
{
	const struct tdma_extent *next = e->next;

	e->zero_from = next->zero_from > next->offset ? next->zero_from :
							min_size(e->zero_from, next->offset);
	absorb_next(heap, e);
}

static inline __hot_inline struct tdma_extent *coalesce(struct tdma_heap *heap,
							struct tdma_extent *e,
							enum tdma_extent_kind kind)
{
	tdma_assert(e->kind == TDMA_EXTENT_USED && heap->used_bytes >= e->size);
	heap->used_bytes -= e->size;
	if (e->next->kind == kind && !e->next->starts_range) {
		index_remove(heap, e->next, kind);
		merge_next(heap, e);
	}
	if (e->prev->kind == kind && !e->starts_range) {
		e = e->prev;
		index_remove(heap, e, kind);
		merge_next(heap, e);
	}
	index_add(heap, e, kind);
	return e;
}

struct tdma_extent *tdma_heap_take(struct tdma_heap *heap, struct tdma_extent *from,
				   size_t offset, size_t size)
{
	return carve(heap, from, offset, size, TDMA_EXTENT_FREE);
}

struct tdma_extent *tdma_heap_put(struct tdma_heap *heap, struct tdma_extent *e, bool zeroed)
{
	e->zero_from = zeroed ? e->offset : tdma_extent_end(e);
	return coalesce(heap, e, TDMA_EXTENT_FREE);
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
	e->zero_from = 0;
	return coalesce(heap, e, TDMA_EXTENT_HOLE);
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
	absorb_next(heap, e);
}

int tdma_heap_init(struct tdma_heap *heap, size_t offset, size_t size, size_t largest)
{
	struct tdma_extent *hole;

	*heap = (struct tdma_heap){
		.nr_bins = tdma_bin_of(largest) + 1,
		.head = { .kind = TDMA_EXTENT_END, .offset = offset },
		.tail = { .kind = TDMA_EXTENT_END, .offset = offset + size },
	};
	heap->bookkeeping = heap->nr_bins * sizeof(struct tdma_extent *);
	heap->bins = calloc(1, heap->bookkeeping);
	if (!heap->bins || add_chunk(heap)) {
		free(heap->bins);
		heap->bins = NULL;
		return -ENOMEM;
	}
	hole = get_spare(heap);
	*hole = (struct tdma_extent){
		.offset = offset, .size = size, .prev = &heap->head, .next = &heap->tail,
		.priority = hole->priority,
	};
	heap->head.next = hole;
	heap->tail.prev = hole;
	index_add(heap, hole, TDMA_EXTENT_HOLE);
	return 0;
}

void tdma_heap_destroy(struct tdma_heap *heap)
{
	while (heap->chunks) {
		struct tdma_extent_chunk *chunk = heap->chunks;

		heap->chunks = chunk->next;
		free(chunk);
	}
	free(heap->bins);
}
