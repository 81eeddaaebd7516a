/* SPDX-License-Identifier: MIT */
/*
 * The arena layer. An arena is one heap over one backend, in one process. The heap's offsets are
 * addresses, and its holes are what the backend has not granted. An arena hands out extents, and
 * knows nothing of what they are used for.
 *
 * Most arenas offer each granule that lies wholly in a free extent to the kernel, by setting its
 * bit in the idle bitmap. The kernel may reclaim an idle granule at any moment, so the arena has to
 * clear the bit before it uses the granule again. If the kernel cleared it first, the granule is
 * lost, and becomes a hole.
 *
 * An arena with hooks, a reserve or a provider keeps its grants whole instead, since a driver or
 * the provider knows each as one range. It offers nothing, no extent spans two grants, and a grant
 * is released only when all of it is free.
 *
 * An arena with slack keeps the unit behind each buffer readable. The next granule may be idle or
 * another client's, but a granule with one used byte stays. So only a buffer that would end where a
 * granule ends needs anything: its extent is one unit longer. A reserve has a page of zeroes
 * mapped behind it instead.
 *
 * arena.c takes and returns extents, grant.c moves granules to and from the backend, and grow.c
 * decides which to ask for; regrant.c does that where grants stay whole. Every function needs the
 * lock in the arena's ledger, the struct that holds its allocator's lock and counters.
 */
#ifndef TDMA_ARENA_ARENA_H
#define TDMA_ARENA_ARENA_H

#include "arena/registry.h"
#include "backend/backend.h"
#include "base/bitmap.h"
#include "heap/find.h"

/* Errors that the slow path may retry. They are positive, and set no message; see base/error.h. */
enum tdma_shortage {
	TDMA_NO_ROOM = 1,
	TDMA_OVER_QUOTA,	/* the kernel's quota for the user or a cgroup */
	TDMA_OVER_LIMIT,	/* the allocator's own tdma_set_limit() */
};

struct tdma_arena_options {
	struct tdma_hooks hooks;
	size_t slack;
	bool has_reserve;
	bool poisons;
};

/*
 * Invariants:
 *
 *   the page map gives this arena for a granule  <=>  the granule is in a used or free extent
 *   a granule's idle bit is set  =>  offers_idle, and the granule lies wholly in a free extent
 *   !(offers_idle && (whole_grants || poisons || inherited))
 */
struct tdma_arena {
	_Atomic uint64_t *idle_bitmap;
	uintptr_t base;
	size_t slack;			/* 0 or TDMA_HEAP_UNIT */
	bool offers_idle;
	bool whole_grants;
	bool poisons;			/* debug mode */
	bool inherited;			/* from the parent process: extents can only be freed */
	bool hooks_detached;		/* never call the hooks again */
	bool keeps_empty;		/* for now, a free must release no grant */
	struct tdma_registry registry;
	struct tdma_heap heap;

	struct tdma_ledger *ledger;
	struct tdma_backend_handle *backend;
	struct tdma_hooks hooks;
	struct tdma_grant *reserve;	/* the only grant, if the arena is never to grow */
	size_t touched_page_arrays;	/* its granules that have pages_touched in the map */
};

#define tdma_assert_arena_locked(arena) tdma_assert_held(&(arena)->ledger->lock)

/* Granule numbers, counted from the arena's base. It is empty if first >= end. */
struct tdma_granules {
	size_t first, end;
};

/* The granules that [@start, @start + @size) touches and that lie wholly in @outer. */
static inline struct tdma_granules tdma_granules_within(const struct tdma_arena *arena,
							const struct tdma_extent *outer,
							uintptr_t start, size_t size)
{
	size_t low = outer->offset - arena->base, offset = start - arena->base;

	return (struct tdma_granules){
		.first = max_size((low + GRANULE - 1) / GRANULE, offset / GRANULE),
		.end = min_size(low + outer->size, offset + size + GRANULE - 1) / GRANULE,
	};
}

/* Takes a part of the free extent @from. Returns NULL if the kernel has reclaimed some of it. */
static inline struct tdma_extent *tdma_arena_claim(struct tdma_arena *arena,
						   struct tdma_extent *from, uintptr_t start,
						   size_t size)
{
	tdma_assert_arena_locked(arena);
	if (from->size >= GRANULE && likely(arena->offers_idle)) {
		struct tdma_granules run = tdma_granules_within(arena, from, start, size);

		if (unlikely(!tdma_bitmap_try_clear(arena->idle_bitmap, run.first, run.end)))
			return NULL;
	} else if (from->size >= GRANULE && arena->registry.active && tdma_is_empty_grant(from)) {
		tdma_registry_remove_empty(&arena->registry, from);
	}
	return tdma_heap_take(&arena->heap, from, start, size);
}

/* tdma_arena_put(), where the registry is active. */
void tdma_arena_put_registered(struct tdma_arena *arena, struct tdma_extent *e, bool zeroed);

/*
 * Frees the used extent @e, and offers the granules that this empties. With @zeroed, the caller
 * knows that all of its bytes are zero.
 */
static inline void tdma_arena_put(struct tdma_arena *arena, struct tdma_extent *e, bool zeroed)
{
	size_t start = e->offset, size = e->size;

	tdma_assert_arena_locked(arena);
	if (arena->registry.active) {
		tdma_arena_put_registered(arena, e, zeroed);
		return;
	}
	e = tdma_heap_put(&arena->heap, e, zeroed);
	if (e->size >= GRANULE && likely(arena->offers_idle)) {
		struct tdma_granules run = tdma_granules_within(arena, e, start, size);

		tdma_bitmap_set(arena->idle_bitmap, run.first, run.end);
	}
}

/*
 * These turn granules that the kernel has reclaimed into holes, and return 0 or -ENOMEM. Until then
 * such granules count as free, which misleads only the statistics: a claim of them fails.
 */
/* All of them. It visits each free extent of a granule or more, so it is not for allocations. */
int tdma_arena_drop_reclaimed(struct tdma_arena *arena);
/* Those in the free extent @e, after a claim of it has failed. @e is not valid afterwards. */
int tdma_arena_drop_reclaimed_in(struct tdma_arena *arena, struct tdma_extent *e);
/* Those in a range that the backend has just granted, so that all of it is in one hole. */
int tdma_arena_drop_regranted(struct tdma_arena *arena, uintptr_t start, size_t size);

/* Where the registry is active: the extent to use in place of the fit @e, or NULL to grow. */
struct tdma_extent *tdma_arena_review_fit(struct tdma_arena *arena, struct tdma_extent *e,
					  size_t size, size_t align);

/*
 * Takes the best fit, or returns NULL if the arena should grow or malloc() fails. Only the first
 * @dirty bytes of the extent may be other than zero.
 */
static inline __hot_inline struct tdma_extent *tdma_arena_take(struct tdma_arena *arena,
							       size_t size, size_t align,
							       size_t *dirty)
{
	struct tdma_heap *heap = &arena->heap;
	struct tdma_extent *from, *e;

	while (!tdma_heap_preload(heap) && (from = tdma_heap_fit(heap, size, align))) {
		uintptr_t start;

		if (arena->registry.active) {
			from = tdma_arena_review_fit(arena, from, size, align);
			if (!from)
				break;
		}
		start = align_up(from->offset, align);
		*dirty = max_size(from->zero_from, start) - start;
		e = tdma_arena_claim(arena, from, start, size);
		if (likely(e))
			return e;
		if (tdma_arena_drop_reclaimed_in(arena, from))
			break;
	}
	return NULL;
}

/* What a buffer that would end at @end has to keep behind it. */
static inline size_t tdma_arena_slack_at(const struct tdma_arena *arena, uintptr_t end)
{
	return end % GRANULE ? 0 : arena->slack;
}

struct tdma_extent *tdma_arena_take_with_slack(struct tdma_arena *arena, size_t size, size_t align,
					       size_t *dirty);

/* tdma_arena_take(), for one buffer. The extent may be longer by the slack. */
static inline __hot_inline struct tdma_extent *tdma_arena_take_buffer(struct tdma_arena *arena,
								      size_t size, size_t align,
								      size_t *dirty)
{
	if (unlikely(arena->slack))
		return tdma_arena_take_with_slack(arena, size, align, dirty);
	return tdma_arena_take(arena, size, align, dirty);
}

/* On success the arena owns @backend. Returns 0 or -ENOMEM. */
int tdma_arena_init(struct tdma_arena *arena, struct tdma_ledger *ledger,
		    struct tdma_backend_handle *backend, const struct tdma_arena_options *options);
/* In a forked child: the memory is the parent's, so never offer, poison or release it. */
void tdma_arena_inherit(struct tdma_arena *arena);

void tdma_arena_detach(struct tdma_arena *arena);

/* Removes whole granules from the page map. The memory itself stays mapped. */
void tdma_arena_unmap(struct tdma_arena *arena, uintptr_t start, size_t size);
/* Sets the page map's entry for each page of @e to @data. NULL clears them. */
void tdma_arena_set_pages(struct tdma_arena *arena, const struct tdma_extent *e, void *data);
/*
 * Gives back the bookkeeping that is not in use. Only this and tdma_arena_destroy() free extents'
 * descriptors, so nobody may be looking one up without the lock. Used extents stay where they are.
 */
void tdma_arena_shrink_bookkeeping(struct tdma_arena *arena);
/* The bytes of its heap and of its part of the page map. */
size_t tdma_arena_bookkeeping(const struct tdma_arena *arena);

/* These do nothing unless the arena poisons. */
void tdma_arena_poison(struct tdma_arena *arena, uintptr_t start, size_t size);
void tdma_arena_check_poison(struct tdma_arena *arena, uintptr_t start, size_t size);

/* The bytes of live and fenced buffers, without what is free inside slabs. */
static inline size_t tdma_arena_in_use(const struct tdma_arena *arena)
{
	return min_size(arena->ledger->allocated_bytes + arena->ledger->fenced_bytes,
			arena->heap.used_bytes);
}

/* Whether its only grant is one that tdma_arena_consolidate() made. That is much like a reserve. */
static inline bool tdma_arena_is_consolidated(const struct tdma_arena *arena)
{
	const struct tdma_extent *first = arena->heap.head.next;

	if (arena->registry.nr_grants != 1 || !arena->registry.consolidated_for)
		return false;
	if (first->kind == TDMA_EXTENT_HOLE)
		first = first->next;
	return first->starts_range &&
	       tdma_registration_at(first->offset)->made_for == TDMA_MADE_FOR_ANY;
}

static inline bool tdma_arena_has_hooks(const struct tdma_arena *arena)
{
	return arena->hooks.grant || arena->hooks.release;
}

/* Whether it needs hooks to grow, and may no longer call them. */
static inline bool tdma_arena_is_detached(const struct tdma_arena *arena)
{
	return arena->hooks_detached && tdma_arena_has_hooks(arena);
}

#endif /* TDMA_ARENA_ARENA_H */
