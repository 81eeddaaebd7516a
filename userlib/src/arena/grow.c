// SPDX-License-Identifier: MIT
/*
 * Where an arena grows. It prefers the granules next to its own, lowest first. Free space at its
 * edge then counts towards the request, so an arena that is alone in a pool is as tight as best fit
 * over the whole pool.
 */
#include "arena/grant.h"
#include "arena/grow.h"
#include "arena/holes.h"
#include "arena/regrant.h"
#include "backend/window.h"
#include "base/error.h"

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
	struct tdma_hole_search search = {};
	const struct tdma_extent *hole;
	int err = TDMA_NO_ROOM;

	while (err > 0 && (hole = tdma_next_hole_to_try(&arena->heap, &search))) {
		uintptr_t low = hole->offset - free_size(hole->prev);
		uintptr_t high = tdma_extent_end(hole) + free_size(hole->next);

		if (size > high - low || (-low & (align - 1)) > high - low - size)
			continue;
		search.tries++;
		err = add_from_hole(arena, hole, align_up(low, align), size, flags);
		if (err > 0 && free_size(hole->next))
			err = add_from_hole(arena, hole, align_down(high - size, align), size,
					    flags);
	}
	return err;
}

int tdma_arena_grow(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags)
{
	int err;

	if (tdma_heap_preload(&arena->heap))
		return tdma_fail_bookkeeping();
	if (arena->reserve)
		return TDMA_NO_ROOM;
	if (arena->whole_grants)
		return tdma_arena_regrant(arena, size, align, flags);
	/* Try free granules before other clients' idle ones. */
	err = add_nearby(arena, size, align, TDMA_GRANT_FREE_ONLY);
	if (err > 0)
		err = add_anywhere(arena, size, align, TDMA_GRANT_FREE_ONLY);
	if (err <= 0 || flags & TDMA_GRANT_FREE_ONLY)
		return err;
	err = add_nearby(arena, size, align, TDMA_GRANT_QUIET);
	return err > 0 ? add_anywhere(arena, size, align, flags) : err;
}

bool tdma_arena_release_could_help(struct tdma_arena *arena, size_t size, size_t align,
				   enum tdma_shortage shortage)
{
	size_t unused = arena->whole_grants ? arena->registry.empty_bytes :
					      arena->heap.owned_bytes - arena->heap.used_bytes;
	struct tdma_backend_quota quota;
	struct tdma_backend_usage usage;

	tdma_assert_arena_locked(arena);
	if (unused < GRANULE)
		return false;
	if (!arena->backend->has_window)
		return true;
	quota = tdma_backend_quota(arena->backend, size, NULL);
	if (quota.charged + size > unused && quota.charged + size - unused > quota.bytes)
		return false;
	if (shortage == TDMA_OVER_QUOTA)
		return true;
	usage = tdma_backend_usage(arena->backend);
	if (arena->whole_grants)
		return tdma_arena_empty_could_serve(arena, size, align, &usage);
	return usage.free + unused >= size;
}

/* Whether @e is free, or a hole that could become so. */
static bool is_room(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	return e->kind == TDMA_EXTENT_FREE || (e->kind == TDMA_EXTENT_HOLE && !arena->whole_grants);
}

size_t tdma_arena_room_behind(const struct tdma_arena *arena, const struct tdma_extent *e,
			      size_t enough)
{
	size_t room = 0;

	for (e = e->next; room < enough && is_room(arena, e) && !e->starts_range; e = e->next)
		room += e->size;
	return min_size(room, enough);
}

size_t tdma_arena_room_before(const struct tdma_arena *arena, const struct tdma_extent *e,
			      size_t enough)
{
	size_t room = 0;

	for (; room < enough && !e->starts_range && is_room(arena, e->prev); e = e->prev)
		room += e->prev->size;
	return min_size(room, enough);
}

/* Makes the @size bytes behind @e, or before it, one free extent. They must be room. */
static bool make_free(struct tdma_arena *arena, struct tdma_extent *e, size_t size, bool behind,
		      unsigned int flags)
{
	uintptr_t start = behind ? tdma_extent_end(e) : e->offset - size;

	while (size) {
		struct tdma_extent *next = behind ? e->next : e->prev;

		if (next->kind == TDMA_EXTENT_FREE && tdma_arena_drop_reclaimed_in(arena, next))
			return false;
		next = behind ? e->next : e->prev;
		if (free_size(next) >= size)
			break;
		if (free_size(next))
			next = behind ? next->next : next->prev;
		if (add_from_hole(arena, next, start, size, flags))
			return false;
	}
	return true;
}

struct tdma_extent *tdma_arena_try_extend(struct tdma_arena *arena, struct tdma_extent *e,
					  size_t before, size_t behind, unsigned int flags)
{
	struct tdma_heap *heap = &arena->heap;
	struct tdma_extent *front = NULL;

	if (!make_free(arena, e, before, false, flags) || !make_free(arena, e, behind, true, flags))
		return NULL;
	if (before) {
		if (free_size(e->prev) < before || tdma_heap_preload(heap))
			return NULL;
		front = tdma_arena_claim(arena, e->prev, e->offset - before, before);
		if (!front)
			return NULL;
	}
	if (behind) {
		if (free_size(e->next) < behind || tdma_heap_preload(heap) ||
		    !tdma_arena_claim(arena, e->next, tdma_extent_end(e), behind)) {
			if (front)
				tdma_arena_put(arena, front, false);
			return NULL;
		}
		tdma_heap_join(heap, e);
	}
	return front ?: e;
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
	/* All of a reserve stays readable, and the arena will never own what lies behind it. */
	if (arena->slack && arena->backend->has_window &&
	    !tdma_window_map_zeroes(tdma_extent_end(e)))
		arena->slack = 0;
	return 0;
}
