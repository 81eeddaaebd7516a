// SPDX-License-Identifier: MIT
#include "arena/poison.h"

#define LEAST_MEMORY (64 * GRANULE)

int tdma_zones_init(struct tdma_arena *arena)
{
	struct tdma_source *source = arena->source;
	struct tdma_space space = { .quota = UINT64_MAX };

	if (source->ops->measure)
		source->ops->measure(source, &space);
	arena->zones.enabled = source->length && arena->allocator->state.total >= LEAST_MEMORY &&
			       space.quota >= LEAST_MEMORY;
	tdma_zones_restart(arena);
	return tdma_heap_init(&arena->zones.heap, source->base, source->length ?: GRANULE,
			      arena->zones.enabled ? GRANULE : 0);
}

void tdma_zones_restart(struct tdma_arena *arena)
{
	const struct tdma_grant *reserve = arena->reserve;

	if (arena->zones.heap.owned_bytes)
		return;
	arena->zones.floor = reserve ? (uintptr_t)reserve->base + reserve->length :
				       arena->base + arena->source->length;
	arena->zones.blocked = reserve;
}

/* The highest free granule that is above the floor, or just below it. */
static struct tdma_extent *claim_far(struct tdma_arena *arena)
{
	uintptr_t floor = arena->zones.floor;

	for (struct tdma_extent *e = arena->heap.tail.prev;
	     e->kind != TDMA_EXTENT_END && tdma_extent_end(e) >= floor; e = e->prev) {
		uintptr_t end = align_down(tdma_extent_end(e), GRANULE);

		if (e->kind == TDMA_EXTENT_FREE && end >= e->offset + GRANULE)
			return tdma_arena_claim(arena, e, end - GRANULE, GRANULE);
	}
	return NULL;
}

static struct tdma_extent *ask_far(struct tdma_arena *arena)
{
	struct tdma_zones *zones = &arena->zones;
	struct tdma_ask ask = {
		.offset = zones->floor - GRANULE - arena->base,
		.length = GRANULE,
		.flags = TDMA_ASK_AT | TDMA_ASK_TRY,
	};
	struct tdma_extent *e;

	zones->blocked = zones->blocked || zones->floor == arena->base ||
			 tdma_arena_grant(arena, &ask, &e);
	if (zones->blocked)
		return NULL;
	tdma_debug_poison(arena, e->offset, e->size);
	return e;
}

static bool add_zone(struct tdma_arena *arena)
{
	struct tdma_zones *zones = &arena->zones;
	struct tdma_extent *zone, *e;
	size_t dirty;

	if (!tdma_heap_prepare(&arena->heap))
		return false;
	zone = claim_far(arena) ?: ask_far(arena);
	if (zone)
		zones->floor = min_size(zones->floor, zone->offset);
	else
		zone = tdma_arena_take(arena, GRANULE, GRANULE, &dirty);
	if (!zone)
		return false;
	zone->is_zone = true;
	tdma_map_own_granule(zone->offset)->zone = zone;

	e = tdma_heap_next_hole(&zones->heap, zone->offset);
	e = tdma_heap_adopt(&zones->heap, e, zone->offset, GRANULE);
	e->walled = true;
	tdma_heap_put(&zones->heap, e, false);
	return true;
}

static void drop_zone(struct tdma_arena *arena, struct tdma_extent *spare)
{
	struct tdma_granule *granule = tdma_map_own_granule(spare->offset);
	struct tdma_heap *heap = &arena->zones.heap;

	tdma_heap_drop(heap, tdma_heap_take(heap, spare, spare->offset, GRANULE));
	tdma_arena_put(arena, granule->zone, false);
	granule->zone = NULL;
}

struct tdma_extent *tdma_zone_take(struct tdma_arena *arena, size_t size)
{
	struct tdma_heap *heap = &arena->zones.heap;
	struct tdma_extent *e = tdma_heap_next_free(heap, size, 0);

	if (!tdma_heap_prepare(heap) || (!e && !add_zone(arena)))
		return NULL;
	e = e ?: tdma_heap_next_free(heap, size, 0);
	if (tdma_heap_prepare(heap))
		return tdma_heap_take(heap, e, e->offset, size);
	if (e->size == GRANULE)
		drop_zone(arena, e);
	return NULL;
}

void tdma_zone_put(struct tdma_arena *arena, struct tdma_extent *e)
{
	if (!tdma_map_own_granule(e->offset)->zone) {
		tdma_arena_put(arena, e, false);
		return;
	}
	e = tdma_heap_put(&arena->zones.heap, e, false);
	if (e->size == GRANULE)
		drop_zone(arena, e);
}
