/* SPDX-License-Identifier: MIT */
/*
 * The extent heap: best fit over a range of offsets, lowest offset first among
 * equals. It never touches the memory, and its caller does the locking.
 *
 * A list of extents covers the whole range. Free ones are also sorted into
 * bins, 64 to each doubling of size, under a two-level bitmap. A bin is a
 * search tree, which is what makes the fit exact; most hold one extent or none.
 */
#ifndef TDMA_HEAP_H
#define TDMA_HEAP_H

#include "base/util.h"

/* Offsets and sizes are multiples of this. */
#define TDMA_HEAP_UNIT		64
#define TDMA_HEAP_CANDIDATES	4

enum tdma_extent_kind {
	TDMA_EXTENT_USED,
	TDMA_EXTENT_FREE,
	TDMA_EXTENT_HOLE,	/* not the heap's to hand out */
	TDMA_EXTENT_END,	/* before the first extent and after the last */
};

struct tdma_extent {
	size_t offset;
	size_t size;
	struct tdma_extent *prev, *next;
	union {
		struct {	/* free, or a hole */
			struct tdma_extent *left, *right;
			struct tdma_extent **link;	/* what points here */
			size_t zero_from;		/* all bytes from this offset on are zero */
		};
		struct {	/* used: these are the caller's */
			size_t requested;
			struct tdma_slab *slab;
			struct tdma_note *note;
			uint32_t guard;
			bool exclusive;
			bool is_zone;
		};
	};
	uint32_t priority;
	uint16_t bin;
	uint8_t kind;
	bool walled;		/* never merges with the extent before it */
};

struct tdma_heap {
	struct tdma_extent **bins;
	struct tdma_extent *spares;
	unsigned int nr_spares;
	unsigned int nr_bins;
	size_t used_bytes;
	uint64_t filled_words;
	uint64_t filled_bins[64];

	size_t owned_bytes;		/* used or free */
	struct tdma_extent *holes;	/* a search tree, by offset */
	struct tdma_extent head, tail;
	struct tdma_extent_chunk *chunks;
	size_t bookkeeping;
};

static inline size_t tdma_extent_end(const struct tdma_extent *e)
{
	return e->offset + e->size;
}

#define tdma_for_each_extent(e, heap)							\
	for (struct tdma_extent *(e) = (heap)->head.next; (e)->kind != TDMA_EXTENT_END;	\
	     (e) = (e)->next)

/* The heap starts as one hole. No free extent may exceed @largest. Returns 0 or -ENOMEM. */
int tdma_heap_init(struct tdma_heap *heap, size_t offset, size_t size, size_t largest);
void tdma_heap_destroy(struct tdma_heap *heap);

bool tdma_heap_restock(struct tdma_heap *heap);

/* Must succeed before each take, adopt or split, so that those cannot fail. */
static inline bool tdma_heap_prepare(struct tdma_heap *heap)
{
	return likely(heap->nr_spares >= 2) || tdma_heap_restock(heap);
}

/*
 * The free extent that is to hold @size bytes at a multiple of @align, or NULL
 * if none can. It is the smallest, with two exceptions that look no further
 * than the TDMA_HEAP_CANDIDATES smallest:
 *
 * - Those next to a hole come last, lowest first: they can grow to serve anything.
 * - Short of an exact fit, a granule or more goes to the lowest one that is at
 *   most twice the smallest. The top of the heap then empties, and merges.
 */
struct tdma_extent *tdma_heap_fit(const struct tdma_heap *heap, size_t size, size_t align);
/* The first free extent, in order of size and then offset, that is not before these. */
struct tdma_extent *tdma_heap_next_free(const struct tdma_heap *heap, size_t size, size_t offset);
size_t tdma_heap_largest_free(const struct tdma_heap *heap);
/* The first hole that ends after @offset, or NULL. */
struct tdma_extent *tdma_heap_next_hole(const struct tdma_heap *heap, size_t offset);

/* Free to used: a part of @from. */
struct tdma_extent *tdma_heap_take(struct tdma_heap *heap, struct tdma_extent *from,
				   size_t offset, size_t size);
/* Used to free. Returns the extent that it merged into. */
struct tdma_extent *tdma_heap_put(struct tdma_heap *heap, struct tdma_extent *e, bool zeroed);
/* Hole to used: a part of @hole. */
struct tdma_extent *tdma_heap_adopt(struct tdma_heap *heap, struct tdma_extent *hole,
				    size_t offset, size_t size);
/* Used to hole. */
void tdma_heap_drop(struct tdma_heap *heap, struct tdma_extent *e);
/* Cuts a used extent down to @size, and returns the rest as another. */
struct tdma_extent *tdma_heap_split(struct tdma_heap *heap, struct tdma_extent *e, size_t size);
/* Makes one used extent of @e and the next. */
void tdma_heap_join(struct tdma_heap *heap, struct tdma_extent *e);

/* NULL if the heap is sound, or else what is wrong with it. */
const char *tdma_heap_check(const struct tdma_heap *heap);

#endif /* TDMA_HEAP_H */
