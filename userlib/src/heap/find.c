// SPDX-License-Identifier: MIT
#include "heap/find.h"
#include "heap/tree.h"

/* How many bins an aligned request searches for the best fit, before it settles for any fit. */
#define ALIGNED_TRIES 8
/* How many extents beyond avoid_from a request passes over. */
#define MOST_AVOIDED 8
/* How many equal fits that lack room for the slack are passed over, before a larger one is used. */
#define SLACK_TRIES 32

/* The bits of the 64 bins from @bin on, which span a doubling of the size. */
static inline uint64_t filled_from(const struct tdma_heap *heap, unsigned int bin)
{
	const uint64_t *word = &heap->filled_bins[bin / 64];

	return word[0] >> (bin % 64) | word[1] << 1 << (63 - bin % 64);
}

/* The first bin from @bin on that is not empty. It is nr_bins, which is empty, if there is none. */
static inline unsigned int next_filled_bin(const struct tdma_heap *heap, unsigned int bin)
{
	uint64_t bins;

	while (unlikely(!(bins = filled_from(heap, bin))))
		bin += 64;
	return bin + lowest_bit(bins);
}

/* The last bin before @bin that is not empty. It is 0, which is empty, if there is none. */
static unsigned int prev_filled_bin(const struct tdma_heap *heap, unsigned int bin)
{
	unsigned int word = bin / 64;
	uint64_t bins = heap->filled_bins[word] & (bit64(bin) - 1);

	while (!bins && word)
		bins = heap->filled_bins[--word];
	return bins ? word * 64 + highest_bit(bins) : 0;
}

static inline struct tdma_extent *first_from_bin(const struct tdma_heap *heap, unsigned int bin)
{
	struct tdma_extent *e = heap->bins[next_filled_bin(heap, bin)];

	return !e || likely(tdma_tree_is_leaf(e)) ? e : tdma_tree_ceiling(e, 0, 0);
}

static __out_of_line struct tdma_extent *search_bin(const struct tdma_heap *heap, unsigned int bin,
						    size_t size, size_t offset)
{
	return tdma_tree_ceiling(heap->bins[bin], size, offset) ?: first_from_bin(heap, bin + 1);
}

struct tdma_extent *tdma_heap_next_free(const struct tdma_heap *heap, size_t size, size_t offset)
{
	unsigned int bin = tdma_bin_of(size);

	return bin < heap->nr_bins ? search_bin(heap, bin, size, offset) : NULL;
}

/* The same as tdma_heap_next_free(heap, size, 0), but faster where bins hold one extent or none. */
static inline struct tdma_extent *smallest_of_size(const struct tdma_heap *heap, size_t size)
{
	unsigned int bin = tdma_bin_of(size);
	struct tdma_extent *e;

	if (unlikely(bin >= heap->nr_bins))
		return NULL;
	e = heap->bins[next_filled_bin(heap, bin)];
	if (!e || likely(tdma_tree_is_leaf(e) && e->size >= size))
		return e;
	return search_bin(heap, e->bin, size, 0);
}

static inline struct tdma_extent *next_after(const struct tdma_heap *heap,
					     const struct tdma_extent *e)
{
	if (likely(tdma_tree_is_leaf(heap->bins[e->bin])))
		return first_from_bin(heap, e->bin + 1);
	return search_bin(heap, e->bin, e->size, e->offset + 1);
}

static inline bool has_room(const struct tdma_extent *e, size_t size, size_t align)
{
	return (-e->offset & (align - 1)) <= e->size - size;
}

/*
 * An extent with room, after one that has none: the next, if it is near. Otherwise the smallest
 * that has room at any offset, and failing that one of the largest, which are the likeliest to.
 */
static __out_of_line struct tdma_extent *next_with_room(struct tdma_heap *heap,
							const struct tdma_extent *misfit,
							size_t size, size_t align)
{
	struct tdma_room_search search = { &heap->descriptors, misfit, size, align };
	unsigned int low = misfit->bin, high = heap->nr_bins;
	struct tdma_extent *e = NULL;

	for (int tries = 0; !e && low < high && tries < ALIGNED_TRIES; tries++) {
		e = tdma_tree_next_with_room(heap->bins[low], &search);
		low = next_filled_bin(heap, low + 1);
	}
	e = e ?: tdma_heap_next_free(heap, size + align - TDMA_HEAP_UNIT, 0);
	while (!e && (high = prev_filled_bin(heap, high)) >= low)
		e = tdma_tree_next_with_room(heap->bins[high], &search);
	return e;
}

/* The first extent, from @e on, with room for the request once it is aligned. */
static inline struct tdma_extent *first_with_room(struct tdma_heap *heap, struct tdma_extent *e,
						  size_t size, size_t align)
{
	return !e || likely(has_room(e, size, align)) ? e : next_with_room(heap, e, size, align);
}

/* What it passes over stays unused, so that is limited to 4 MiB and 1/64 of the heap. */
static __out_of_line struct tdma_extent *pass_avoided(const struct tdma_heap *heap,
						      struct tdma_extent *e)
{
	size_t allowance = 2 * GRANULE + heap->owned_bytes / 64;

	for (int passed = 0; passed < MOST_AVOIDED; passed++) {
		if (!e || e->offset < heap->avoid_from || e->size > allowance)
			break;
		allowance -= e->size;
		e = next_after(heap, e);
	}
	return e;
}

static inline struct tdma_extent *first_candidate(struct tdma_heap *heap, struct tdma_extent *e,
						  size_t size, size_t align)
{
	if (e && unlikely(e->offset >= heap->avoid_from))
		e = pass_avoided(heap, e);
	return first_with_room(heap, e, size, align);
}

static bool borders_hole(const struct tdma_extent *e)
{
	return e->next->kind == TDMA_EXTENT_HOLE || e->prev->kind == TDMA_EXTENT_HOLE;
}

static __out_of_line struct tdma_extent *choose(struct tdma_heap *heap, struct tdma_extent *e,
						size_t size, size_t align)
{
	struct tdma_extent *best, *last_resort = NULL;
	size_t seen = 1, smallest;

	while ((e = first_candidate(heap, e, size, align)) && unlikely(borders_hole(e))) {
		if (!last_resort || e->offset < last_resort->offset)
			last_resort = e;
		if (seen++ == TDMA_HEAP_CANDIDATES)
			return last_resort;
		e = next_after(heap, e);
	}
	if (!e || size < GRANULE || e->size == size)
		return e ?: last_resort;
	for (best = e, smallest = e->size; seen < TDMA_HEAP_CANDIDATES; seen++) {
		e = first_candidate(heap, next_after(heap, e), size, align);
		if (unlikely(!e || e->size / 2 > smallest))
			break;
		if (likely(!borders_hole(e)))
			best = e->offset < best->offset ? e : best;
	}
	return best;
}

struct tdma_extent *tdma_heap_fit(struct tdma_heap *heap, size_t size, size_t align)
{
	struct tdma_extent *e = smallest_of_size(heap, size);

	if (!e || (size < GRANULE && likely(has_room(e, size, align) && !borders_hole(e) &&
					    e->offset < heap->avoid_from)))
		return e;
	return choose(heap, e, size, align);
}

static bool lacks_slack(const struct tdma_extent *e, size_t size, size_t align)
{
	size_t end = align_up(e->offset, align) + size;

	return end == tdma_extent_end(e) && !(end % GRANULE);
}

struct tdma_extent *tdma_heap_fit_with_slack(struct tdma_heap *heap, size_t size, size_t align)
{
	struct tdma_extent *e = tdma_heap_fit(heap, size, align);

	for (int tries = 0; e && unlikely(lacks_slack(e, size, align)); tries++) {
		struct tdma_extent *next = first_with_room(heap, next_after(heap, e), size, align);

		if (!next || next->size != e->size || tries == SLACK_TRIES)
			return tdma_heap_fit(heap, size + TDMA_HEAP_UNIT, align);
		e = next;
	}
	return e;
}

size_t tdma_heap_largest_free(const struct tdma_heap *heap)
{
	const struct tdma_extent *e = heap->bins[prev_filled_bin(heap, heap->nr_bins)];
	size_t largest = 0;

	for (; e; e = e->right)
		largest = max_size(largest, e->size);
	return largest;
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
