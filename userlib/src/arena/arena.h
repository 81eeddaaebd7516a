/* SPDX-License-Identifier: MIT */
/*
 * An arena is the extent heap over one source of memory, in one process. The
 * heap's offsets are addresses, and its holes are what the source has not
 * granted. All of this needs the allocator's lock.
 *
 * With an idle bitmap, each granule that lies wholly in a free extent is on
 * offer to the kernel, and may be gone already.
 */
#ifndef TDMA_ARENA_H
#define TDMA_ARENA_H

#include "base/bitmap.h"
#include "core/allocator.h"
#include "heap/heap.h"
#include "small/slab.h"
#include "small/zone.h"

/* Failures that may pass. They are positive, unlike those that have had their sentence. */
enum tdma_shortage {
	TDMA_NO_ROOM = 1,
	TDMA_OVER_QUOTA,
	TDMA_OVER_LIMIT,
};

struct tdma_arena {
	_Atomic uint64_t *idle;		/* NULL if nothing is ever offered */
	uintptr_t base;
	size_t slab_granules;		/* how many granules hold a slab */
	bool inherited;			/* a parent's: its buffers can only be freed */
	bool whole_grants;		/* for hooks, a reserve or a provider */
	struct tdma_heap heap;

	struct tdma_allocator *allocator;
	struct tdma_source *source;
	struct tdma_grant *reserve;
	struct tdma_arena *next;	/* among the inherited */
	void *snapshot;			/* of the window, during a fork */
	size_t slab_maps;		/* how many granules have had a slab */
	struct tdma_slabs slabs;
	struct tdma_zones zones;
};

#define tdma_for_each_arena(each, state)						\
	for (struct tdma_arena *(each) = (state)->arena ?: (state)->inherited; (each);	\
	     (each) = (each)->inherited ? (each)->next : (state)->inherited)

static inline bool tdma_is_empty(const struct tdma_allocator *a)
{
	tdma_for_each_arena(arena, &a->state)
		if (arena->heap.used_bytes)
			return false;
	return true;
}

struct tdma_granules {
	size_t first, end;
};

/* The granules that lie wholly in @spare and that the range touches. */
static inline struct tdma_granules tdma_arena_whole(const struct tdma_arena *arena,
						    const struct tdma_extent *spare,
						    uintptr_t start, size_t size)
{
	size_t outer = spare->offset - arena->base, inner = start - arena->base;

	return (struct tdma_granules){
		.first = max_size((outer + GRANULE - 1) / GRANULE, inner / GRANULE),
		.end = min_size(outer + spare->size, inner + size + GRANULE - 1) / GRANULE,
	};
}

/* Takes a part of the free extent @from, unless the kernel has some of it. */
static inline struct tdma_extent *tdma_arena_claim(struct tdma_arena *arena,
						   struct tdma_extent *from, uintptr_t start,
						   size_t size)
{
	if (from->size >= GRANULE && likely(arena->idle)) {
		struct tdma_granules whole = tdma_arena_whole(arena, from, start, size);

		if (unlikely(!tdma_idle_claim(arena->idle, whole.first, whole.end)))
			return NULL;
	}
	return tdma_heap_take(&arena->heap, from, start, size);
}

static inline void tdma_arena_put(struct tdma_arena *arena, struct tdma_extent *e, bool zeroed)
{
	size_t start = e->offset, size = e->size;

	e = tdma_heap_put(&arena->heap, e, zeroed);
	if (e->size >= GRANULE && likely(arena->idle)) {
		struct tdma_granules whole = tdma_arena_whole(arena, e, start, size);

		tdma_idle_offer(arena->idle, whole.first, whole.end);
	}
}

/* Forgets the granules that the kernel has taken. False if bookkeeping ran out. */
bool tdma_arena_reconcile(struct tdma_arena *arena);

/* The best fit, or NULL. @dirty is set to how many of its first bytes may not be zero. */
static inline __hot_inline struct tdma_extent *tdma_arena_take(struct tdma_arena *arena,
							       size_t size, size_t align,
							       size_t *dirty)
{
	struct tdma_heap *heap = &arena->heap;
	struct tdma_extent *from, *e;

	while (tdma_heap_prepare(heap) && (from = tdma_heap_fit(heap, size, align))) {
		uintptr_t start = align_up(from->offset, align);

		*dirty = max_size(from->zero_from, start) - start;
		e = tdma_arena_claim(arena, from, start, size);
		if (likely(e))
			return e;
		if (!tdma_arena_reconcile(arena))
			break;
	}
	return NULL;
}

/* It takes @source over, even if it fails. */
struct tdma_arena *tdma_arena_create(struct tdma_allocator *a, struct tdma_source *source);
/* Of an arena in which nothing is used. */
void tdma_arena_destroy(struct tdma_arena *arena);
/* Gives back to the source all that is free, except a reserve. */
int tdma_arena_trim(struct tdma_arena *arena);

/* Gets a range from the source, as a used extent. Returns as tdma_arena_grow(). */
int tdma_arena_grant(struct tdma_arena *arena, struct tdma_ask *ask, struct tdma_extent **granted);
/* Gives whole granules, as a used extent, back to the source. */
int tdma_arena_release(struct tdma_arena *arena, struct tdma_extent *e);

/* In grow.c. */

/*
 * Makes room for @size bytes at a multiple of @align. @flags are for the last
 * thing asked of the source. Returns 0, an enum tdma_shortage, or a negative
 * errno after tdma_fail().
 */
int tdma_arena_grow(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags);
/* Makes the used extent @e longer by @more bytes, if what follows it can be had. */
bool tdma_arena_lengthen(struct tdma_arena *arena, struct tdma_extent *e, size_t more);
/* Returns 0 or as tdma_fail(). */
int tdma_arena_reserve(struct tdma_arena *arena, size_t size);

#endif /* TDMA_ARENA_H */
