// SPDX-License-Identifier: MIT
#include "arena/grant.h"
#include "base/error.h"
#include "small/placement.h"
#include "small/use.h"

#define LEAST_MEMORY	(64 * GRANULE)
/* How many of the best fits are examined for one that borders a slab. */
#define CANDIDATES	8
#define MOST_STEPS	64

void tdma_placement_init(struct tdma_placement *placement, struct tdma_arena *arena, size_t total)
{
	*placement = (struct tdma_placement){
		.arena = arena,
		.uses_top = arena->backend->has_window && !arena->registry.active &&
			    total >= LEAST_MEMORY &&
			    tdma_backend_quota(arena->backend, 0, NULL).smallest >= LEAST_MEMORY,
	};
}

static bool has_room(const struct tdma_extent *gap, size_t size)
{
	return gap->kind == TDMA_EXTENT_FREE &&
	       align_up(gap->offset, TDMA_MAP_PAGE) + size <= tdma_extent_end(gap);
}

/* Takes @size bytes at one end of @gap. NULL if the kernel has reclaimed them. */
static struct tdma_extent *carve(struct tdma_arena *arena, struct tdma_extent *gap, size_t size,
				 bool at_end)
{
	uintptr_t start = at_end ? align_down(tdma_extent_end(gap) - size, TDMA_MAP_PAGE) :
				   align_up(gap->offset, TDMA_MAP_PAGE);

	return tdma_arena_claim(arena, gap, start, size);
}

/* A slab in the next grant does not count, so that a wholly free grant stays so. */
static struct tdma_extent *carve_beside_slab(struct tdma_arena *arena, size_t size)
{
	struct tdma_extent *gap = tdma_heap_next_free(&arena->heap, size, 0);

	for (size_t seen = 0; gap && seen < CANDIDATES; seen++) {
		bool below = tdma_is_slab(gap->next) && !gap->next->starts_range;
		bool above = tdma_is_slab(gap->prev) && !gap->starts_range;

		if ((below || above) && has_room(gap, size))
			return carve(arena, gap, size, below);
		gap = tdma_heap_next_free(&arena->heap, gap->size, gap->offset + 1);
	}
	return NULL;
}

static int grant_top_of(struct tdma_placement *placement, const struct tdma_extent *hole,
			struct tdma_extent **gap)
{
	struct tdma_arena *arena = placement->arena;
	struct tdma_grant_request request = {
		.offset = tdma_extent_end(hole) - GRANULE - arena->base,
		.length = GRANULE,
		.flags = TDMA_GRANT_AT | TDMA_GRANT_FREE_ONLY,
	};
	struct tdma_extent *e;
	int err = placement->blocked ? TDMA_NO_ROOM : tdma_arena_grant(arena, &request, &e);

	placement->blocked = err > 0;
	if (err)
		return err;
	tdma_arena_poison(arena, e->offset, e->size);
	*gap = e;
	return 0;
}

/* Moves the rover a few extents down, to the highest gap with room. @lowest if it finds none. */
static struct tdma_extent *highest_gap(struct tdma_placement *placement,
				       const struct tdma_extent *top, size_t size,
				       struct tdma_extent *lowest)
{
	struct tdma_extent *e = (placement->rover ?: top)->prev;

	for (size_t steps = 0; e->offset > lowest->offset && steps < MOST_STEPS; steps++) {
		if (has_room(e, size))
			return e;
		if (tdma_is_slab(e))
			placement->rover = e;
		e = e->prev;
	}
	return lowest;
}

/*
 * Extends the slabs at the top of the pool downwards. It stops where their range would be large
 * beside both the slabs and the heap, so that churn cannot walk it through the whole pool.
 */
static int take_at_top(struct tdma_placement *placement, size_t size, struct tdma_extent **taken)
{
	struct tdma_arena *arena = placement->arena;
	struct tdma_extent *top = &arena->heap.tail, *gap;
	int err;

	if (arena->whole_grants && top->prev->kind == TDMA_EXTENT_HOLE)
		top = top->prev;
	gap = (placement->frontier ?: top)->prev;
	/* Large buffers may have taken the space just below the frontier. */
	for (size_t steps = 0; gap->kind != TDMA_EXTENT_HOLE && !has_room(gap, size); steps++) {
		if (gap->kind == TDMA_EXTENT_END || steps == MOST_STEPS)
			return TDMA_NO_ROOM;
		gap = gap->prev;
	}
	gap = highest_gap(placement, top, size, gap);
	if (top->offset - tdma_extent_end(gap) >
	    2 * placement->slab_bytes + arena->heap.owned_bytes / 16 + GRANULE)
		return TDMA_NO_ROOM;
	if (gap->kind == TDMA_EXTENT_HOLE && !arena->whole_grants) {
		err = grant_top_of(placement, gap, &gap);
		if (err)
			return err;
		if (tdma_heap_preload(&arena->heap)) {
			tdma_arena_put(arena, gap, false);
			return tdma_fail_bookkeeping();
		}
		*taken = tdma_heap_split(&arena->heap, gap, gap->size - size);
		tdma_arena_put(arena, gap, arena->backend->grants_zeroed && !arena->poisons);
	} else if (has_room(gap, size)) {
		*taken = carve(arena, gap, size, true);
	}
	return *taken ? 0 : TDMA_NO_ROOM;
}

struct tdma_extent *tdma_placement_take_any(struct tdma_placement *placement, size_t size)
{
	size_t dirty;
	struct tdma_extent *e = tdma_arena_take(placement->arena, size, TDMA_MAP_PAGE, &dirty);

	placement->slab_bytes += e ? size : 0;
	return e;
}

/* The heap splits an extent in two, of which this frees one. */
static struct tdma_extent *keep_half(struct tdma_placement *placement, struct tdma_extent *e,
				     uintptr_t at, bool upper)
{
	struct tdma_extent *rest = tdma_heap_split(&placement->arena->heap, e, at - e->offset);
	struct tdma_extent *kept = upper ? rest : e, *freed = upper ? e : rest;

	if (placement->frontier == e)
		placement->frontier = kept;
	if (placement->rover == e)
		placement->rover = kept;
	placement->slab_bytes -= freed->size;
	tdma_arena_put(placement->arena, freed, false);
	return kept;
}

struct tdma_extent *tdma_placement_shrink(struct tdma_placement *placement, struct tdma_extent *e,
					  uintptr_t start, size_t size)
{
	tdma_assert(start >= e->offset && start + size <= tdma_extent_end(e));
	if (start + size < tdma_extent_end(e))
		e = keep_half(placement, e, start + size, false);
	return start > e->offset ? keep_half(placement, e, start, true) : e;
}

/* Keeps the longer side of a granule boundary, so that a slab pins only one granule. */
static struct tdma_extent *cut_at_boundary(struct tdma_placement *placement, struct tdma_extent *e,
					   size_t least)
{
	size_t below = min_size(align_up(e->offset + 1, GRANULE) - e->offset, e->size);
	size_t above = e->size - below;

	if (!above || max_size(below, above) < least || tdma_heap_preload(&placement->arena->heap))
		return e;
	if (above > below)
		return tdma_placement_shrink(placement, e, e->offset + below, above);
	return tdma_placement_shrink(placement, e, e->offset, below);
}

struct tdma_extent *tdma_placement_take_beside_slab(struct tdma_placement *placement, size_t size,
						    size_t least)
{
	struct tdma_arena *arena = placement->arena;
	struct tdma_extent *e;

	tdma_assert_arena_locked(arena);
	e = tdma_heap_preload(&arena->heap) ? NULL : carve_beside_slab(arena, size);
	if (!e)
		return NULL;
	if (placement->frontier && placement->frontier->offset - tdma_extent_end(e) < size)
		placement->frontier = e;
	placement->slab_bytes += size;
	return cut_at_boundary(placement, e, least);
}

int tdma_placement_take(struct tdma_placement *placement, size_t size, size_t least,
			struct tdma_extent **taken)
{
	struct tdma_heap *heap = &placement->arena->heap;
	struct tdma_extent *e = NULL;
	int err = TDMA_NO_ROOM;

	if (tdma_heap_preload(heap))
		return tdma_fail_bookkeeping();
	*taken = tdma_placement_take_beside_slab(placement, size, least);
	if (*taken)
		return 0;
	if (placement->uses_top || tdma_arena_is_consolidated(placement->arena))
		err = take_at_top(placement, size, &e);
	if (err < 0)
		return err;
	if (e) {
		if (placement->uses_top && e->offset < heap->avoid_from)
			heap->avoid_from = align_down(e->offset, GRANULE);
		if (!placement->frontier || e->offset < placement->frontier->offset)
			placement->frontier = e;
		placement->slab_bytes += size;
	} else {
		e = tdma_placement_take_any(placement, size);
	}
	if (!e)
		return TDMA_NO_ROOM;
	*taken = cut_at_boundary(placement, e, least);
	return 0;
}

static struct tdma_extent *slab_above(const struct tdma_extent *e)
{
	struct tdma_extent *next = e->next->kind == TDMA_EXTENT_FREE ? e->next->next : e->next;

	return tdma_is_slab(next) ? next : NULL;
}

void tdma_placement_put(struct tdma_placement *placement, struct tdma_extent *e)
{
	tdma_assert_arena_locked(placement->arena);
	if (placement->frontier == e)
		placement->frontier = slab_above(e);
	if (placement->rover && placement->rover->offset <= e->offset)
		placement->rover = slab_above(e);
	placement->slab_bytes -= e->size;
	tdma_arena_put(placement->arena, e, false);
}
