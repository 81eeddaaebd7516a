// SPDX-License-Identifier: MIT
#include "heap/find.h"
#include "heap/tree.h"

/* After this many misaligned extents, skip to one that is large enough for any alignment. */
#define ALIGNED_TRIES 8

static inline struct tdma_extent *first_after_bin(const struct tdma_heap *heap, unsigned int bin)
{
	unsigned int word = bin / 64;
	uint64_t bins = heap->filled_bins[word] & (~1ULL << (bin % 64));
	struct tdma_extent *e;

	if (!bins) {
		uint64_t words = heap->filled_words & (~1ULL << word);

		if (!words)
			return NULL;
		word = lowest_bit(words);
		bins = heap->filled_bins[word];
	}
	for (e = heap->bins[word * 64 + lowest_bit(bins)]; e->left; e = e->left)
		;
	return e;
}

static inline struct tdma_extent *next_free(const struct tdma_heap *heap, size_t size,
					    size_t offset)
{
	unsigned int bin = tdma_bin_of(size);
	struct tdma_extent *e;

	if (unlikely(bin >= heap->nr_bins))
		return NULL;
	e = tdma_tree_ceiling(heap->bins[bin], size, offset);
	return e ? e : first_after_bin(heap, bin);
}

struct tdma_extent *tdma_heap_next_free(const struct tdma_heap *heap, size_t size, size_t offset)
{
	return next_free(heap, size, offset);
}

static bool has_room(const struct tdma_extent *e, size_t size, size_t align)
{
	return (-e->offset & (align - 1)) <= e->size - size;
}

static struct tdma_extent *next_after(const struct tdma_heap *heap, const struct tdma_extent *e)
{
	return next_free(heap, e->size, e->offset + 1);
}

/* The first extent, from @e on, with room for the request once it is aligned. */
static struct tdma_extent *first_with_room(const struct tdma_heap *heap, struct tdma_extent *e,
					   size_t size, size_t align)
{
	for (size_t tries = 1; e && !has_room(e, size, align); tries++) {
		struct tdma_extent *roomy = NULL;

		if (tries == ALIGNED_TRIES)
			roomy = tdma_heap_next_free(heap, size + align - TDMA_HEAP_UNIT, 0);
		e = roomy ?: next_after(heap, e);
	}
	return e;
}

static bool borders_hole(const struct tdma_extent *e)
{
	return e->next->kind == TDMA_EXTENT_HOLE || e->prev->kind == TDMA_EXTENT_HOLE;
}

static __out_of_line struct tdma_extent *choose(const struct tdma_heap *heap, struct tdma_extent *e,
						size_t size, size_t align)
{
	struct tdma_extent *best = NULL, *last_resort = NULL;
	size_t smallest = 0;

	for (size_t seen = 1; (e = first_with_room(heap, e, size, align)); seen++) {
		if (borders_hole(e)) {
			if (!last_resort || e->offset < last_resort->offset)
				last_resort = e;
		} else if (!best) {
			if (size < GRANULE || e->size == size)
				return e;
			best = e;
			smallest = e->size;
		} else if (e->size / 2 > smallest) {
			break;
		} else if (e->offset < best->offset) {
			best = e;
		}
		if (seen == TDMA_HEAP_CANDIDATES)
			break;
		e = next_after(heap, e);
	}
	return best ?: last_resort;
}

struct tdma_extent *tdma_heap_fit(const struct tdma_heap *heap, size_t size, size_t align)
{
	struct tdma_extent *e = next_free(heap, size, 0);

	if (!e || (size < GRANULE && align == TDMA_HEAP_UNIT && likely(!borders_hole(e))))
		return e;
	return choose(heap, e, size, align);
}

size_t tdma_heap_largest_free(const struct tdma_heap *heap)
{
	const struct tdma_extent *e;
	unsigned int word;

	if (!heap->filled_words)
		return 0;
	word = highest_bit(heap->filled_words);
	for (e = heap->bins[word * 64 + highest_bit(heap->filled_bins[word])]; e->right;)
		e = e->right;
	return e->size;
}

struct tdma_extent *tdma_heap_next_hole(const struct tdma_heap *heap, size_t offset)
{
	struct tdma_extent *e = heap->holes, *best = NULL;

	while (e) {
		if (tdma_extent_end(e) > offset) {
			best = e;
			e = e->left;
		} else {
			e = e->right;
		}
	}
	return best;
}
