// SPDX-License-Identifier: MIT
/*
 * Where an arena grows. It prefers the granules next to its own, lowest first. Free space at its
 * edge then counts towards the request, so an arena that is alone in a pool is as tight as best fit
 * over the whole pool.
 */
#include "arena/grant.h"
#include "arena/grow.h"
#include "base/error.h"

/* Any number of holes may belong to other clients, and each try is a system call. */
#define TRIES_NEARBY 8

static int add_free(struct tdma_arena *arena, struct tdma_grant_request *request)
{
	struct tdma_extent *e;
	int err = tdma_arena_grant(arena, request, &e);

	if (err)
		return err;
	tdma_arena_poison(arena, e->offset, e->size);
	tdma_arena_put(arena, e, arena->backend->grants_zeroed && !arena->poisons);
	return 0;
}

static int add_anywhere(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags)
{
	struct tdma_grant_request request = {
		.length = align_up(size, GRANULE),
		.align = max_size(align, GRANULE),
		.flags = flags,
	};

	return add_free(arena, &request);
}

/* Asks for the granules of @hole that the range touches. */
static int add_from_hole(struct tdma_arena *arena, const struct tdma_extent *hole, uintptr_t start,
			 size_t size, unsigned int flags)
{
	struct tdma_granules run = tdma_granules_within(arena, hole, start, size);
	struct tdma_grant_request request = {
		.offset = run.first * GRANULE,
		.length = (run.end - run.first) * GRANULE,
		.flags = flags | TDMA_GRANT_AT,
	};

	return run.first < run.end ? add_free(arena, &request) : TDMA_NO_ROOM;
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

	if (tdma_arena_drop_reclaimed(arena) || tdma_heap_preload(&arena->heap))
		return tdma_fail_bookkeeping();
	if (arena->reserve)
		return TDMA_NO_ROOM;
	if (!arena->whole_grants) {
		/* Try free granules before other clients' idle ones. */
		err = add_nearby(arena, size, align, TDMA_GRANT_FREE_ONLY);
		if (err > 0)
			err = add_anywhere(arena, size, align, TDMA_GRANT_FREE_ONLY);
		if (err > 0)
			err = add_nearby(arena, size, align, TDMA_GRANT_QUIET);
	}
	return err > 0 ? add_anywhere(arena, size, align, flags) : err;
}

bool tdma_arena_try_extend(struct tdma_arena *arena, struct tdma_extent *e, size_t more)
{
	uintptr_t end = tdma_extent_end(e);

	if (free_size(e->next) < more && !arena->whole_grants &&
	    !tdma_arena_drop_reclaimed(arena)) {
		const struct tdma_extent *hole = free_size(e->next) ? e->next->next : e->next;

		if (hole->kind == TDMA_EXTENT_HOLE &&
		    more <= tdma_extent_end(hole) + free_size(hole->next) - end)
			add_from_hole(arena, hole, end, more, TDMA_GRANT_QUIET);
	}
	if (free_size(e->next) < more || e->next->starts_range || tdma_heap_preload(&arena->heap) ||
	    !tdma_arena_claim(arena, e->next, end, more))
		return false;
	tdma_heap_join(&arena->heap, e);
	return true;
}

int tdma_arena_reserve(struct tdma_arena *arena, size_t size)
{
	int err = add_anywhere(arena, size, GRANULE, 0);
	const struct tdma_extent *e;

	tdma_assert(arena->whole_grants);
	if (err)
		return err;
	e = tdma_heap_next_free(&arena->heap, size, 0);
	arena->reserve = tdma_map_granule_of(e->offset)->grant;
	return 0;
}
