// SPDX-License-Identifier: MIT
/*
 * Where an arena grows. It prefers the granules next to its own, lowest first:
 * free space at its edge then counts towards the request, and a heap that has a
 * pool to itself is as tight as best fit over the whole pool.
 */
#include "arena/poison.h"
#include "core/explain.h"

/* Other clients may stand in any number of holes, and each try is a system call. */
#define TRIES_NEARBY 8

static int add_free(struct tdma_arena *arena, struct tdma_ask *ask)
{
	struct tdma_extent *e;
	int err = tdma_arena_grant(arena, ask, &e);

	if (err)
		return err;
	tdma_debug_poison(arena, e->offset, e->size);
	tdma_arena_put(arena, e, arena->source->zeroed && !tdma_debugs(arena));
	return 0;
}

static int add_anywhere(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags)
{
	struct tdma_ask ask = {
		.length = align_up(size, GRANULE),
		.align = max_size(align, GRANULE),
		.flags = flags,
	};

	return add_free(arena, &ask);
}

/* Asks for the granules of @hole that the range touches. */
static int add_from_hole(struct tdma_arena *arena, const struct tdma_extent *hole, uintptr_t start,
			 size_t size, unsigned int flags)
{
	struct tdma_granules run = tdma_arena_whole(arena, hole, start, size);
	struct tdma_ask ask = {
		.offset = run.first * GRANULE,
		.length = (run.end - run.first) * GRANULE,
		.flags = flags | TDMA_ASK_AT,
	};

	return run.first < run.end ? add_free(arena, &ask) : TDMA_NO_ROOM;
}

static size_t free_size(const struct tdma_extent *e)
{
	return e->kind == TDMA_EXTENT_FREE ? e->size : 0;
}

static int add_nearby(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags)
{
	const struct tdma_extent *hole;
	int err = TDMA_NO_ROOM, tries = 0;
	uintptr_t at = 0;

	while (err > 0 && tries < TRIES_NEARBY && (hole = tdma_heap_next_hole(&arena->heap, at))) {
		uintptr_t low = hole->offset - free_size(hole->prev);
		uintptr_t high = tdma_extent_end(hole) + free_size(hole->next);

		at = tdma_extent_end(hole);
		if (size > high - low || (-low & (align - 1)) > high - low - size)
			continue;
		tries++;
		err = add_from_hole(arena, hole, align_up(low, align), size, flags);
		if (err > 0 && free_size(hole->next))
			err = add_from_hole(arena, hole, align_down(high - size, align), size,
					    flags);
	}
	return err;
}

int tdma_arena_grow(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags)
{
	int err = TDMA_NO_ROOM;

	if (!tdma_arena_reconcile(arena) || !tdma_heap_prepare(&arena->heap))
		return tdma_fail_bookkeeping();
	if (arena->reserve)
		return TDMA_NO_ROOM;
	if (!arena->whole_grants) {
		/* What is free comes before what others have cached. */
		err = add_nearby(arena, size, align, TDMA_ASK_TRY);
		if (err > 0)
			err = add_anywhere(arena, size, align, TDMA_ASK_TRY);
		if (err > 0)
			err = add_nearby(arena, size, align, TDMA_ASK_QUIET);
	}
	return err > 0 ? add_anywhere(arena, size, align, flags) : err;
}

bool tdma_arena_lengthen(struct tdma_arena *arena, struct tdma_extent *e, size_t more)
{
	uintptr_t end = tdma_extent_end(e);

	if (free_size(e->next) < more && !arena->whole_grants && tdma_arena_reconcile(arena)) {
		const struct tdma_extent *hole = free_size(e->next) ? e->next->next : e->next;

		if (hole->kind == TDMA_EXTENT_HOLE &&
		    more <= tdma_extent_end(hole) + free_size(hole->next) - end)
			add_from_hole(arena, hole, end, more, TDMA_ASK_QUIET);
	}
	if (free_size(e->next) < more || e->next->walled || !tdma_heap_prepare(&arena->heap) ||
	    !tdma_arena_claim(arena, e->next, end, more))
		return false;
	tdma_heap_join(&arena->heap, e);
	return true;
}

int tdma_arena_reserve(struct tdma_arena *arena, size_t size)
{
	size_t most = arena->source->length ?: SIZE_MAX;
	uintptr_t start;
	int err;

	if (size > most)
		return tdma_explain_too_large(size, GRANULE, most);
	err = add_anywhere(arena, size, GRANULE, 0);
	if (err)
		return err > 0 ? tdma_explain(arena->allocator, size, size, err) : err;
	start = tdma_heap_next_free(&arena->heap, size, 0)->offset;
	arena->reserve = tdma_map_own_granule(start)->grant;
	tdma_zones_restart(arena);
	return 0;
}
