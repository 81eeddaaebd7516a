// SPDX-License-Identifier: MIT
#include "arena/grant.h"
#include "small/use.h"
#include "small/zone.h"

#define LEAST_MEMORY (64 * GRANULE)

int tdma_zones_init(struct tdma_zones *zones, struct tdma_arena *arena, size_t total)
{
	struct tdma_backend_handle *backend = arena->backend;
	uint64_t quota = tdma_backend_usage(backend).quota;

	*zones = (struct tdma_zones){
		.arena = arena,
		.enabled = backend->has_window && total >= LEAST_MEMORY && quota >= LEAST_MEMORY,
	};
	tdma_zones_reset_floor(zones);
	return tdma_heap_init(&zones->heap, backend->base,
			      backend->has_window ? backend->length : GRANULE,
			      zones->enabled ? GRANULE : 0);
}

void tdma_zones_destroy(struct tdma_zones *zones)
{
	tdma_assert(!zones->heap.owned_bytes);
	tdma_heap_destroy(&zones->heap);
}

void tdma_zones_reset_floor(struct tdma_zones *zones)
{
	const struct tdma_arena *arena = zones->arena;
	const struct tdma_grant *reserve = arena->reserve;

	tdma_assert_arena_locked(arena);
	if (zones->heap.owned_bytes)
		return;
	zones->floor = reserve ? (uintptr_t)reserve->base + reserve->length :
				 arena->base + arena->backend->length;
	zones->blocked = reserve;
}

/* The highest free granule that is above the floor, or just below it. */
static struct tdma_extent *claim_at_top(struct tdma_zones *zones)
{
	for (struct tdma_extent *e = zones->arena->heap.tail.prev;
	     e->kind != TDMA_EXTENT_END && tdma_extent_end(e) >= zones->floor; e = e->prev) {
		uintptr_t end = align_down(tdma_extent_end(e), GRANULE);

		if (e->kind == TDMA_EXTENT_FREE && end >= e->offset + GRANULE)
			return tdma_arena_claim(zones->arena, e, end - GRANULE, GRANULE);
	}
	return NULL;
}

static struct tdma_extent *grant_below_floor(struct tdma_zones *zones)
{
	struct tdma_arena *arena = zones->arena;
	struct tdma_grant_request request = {
		.offset = zones->floor - GRANULE - arena->base,
		.length = GRANULE,
		.flags = TDMA_GRANT_AT | TDMA_GRANT_FREE_ONLY,
	};
	struct tdma_extent *e;

	zones->blocked = zones->blocked || zones->floor == arena->base ||
			 tdma_arena_grant(arena, &request, &e);
	if (zones->blocked)
		return NULL;
	tdma_arena_poison(arena, e->offset, e->size);
	return e;
}

static int add_zone(struct tdma_zones *zones)
{
	struct tdma_extent *zone, *e;
	size_t dirty;

	if (tdma_heap_preload(&zones->arena->heap))
		return TDMA_NO_ROOM;
	zone = claim_at_top(zones) ?: grant_below_floor(zones);
	if (zone)
		zones->floor = min_size(zones->floor, zone->offset);
	else
		zone = tdma_arena_take(zones->arena, GRANULE, GRANULE, &dirty);
	if (!zone)
		return TDMA_NO_ROOM;
	store_relaxed(&zone->use, TDMA_USE_ZONE);
	tdma_map_granule_of(zone->offset)->data = zone;

	e = tdma_heap_next_hole(&zones->heap, zone->offset);
	e = tdma_heap_adopt(&zones->heap, e, zone->offset, GRANULE);
	e->starts_range = true;
	tdma_heap_put(&zones->heap, e, false);
	return 0;
}

/* @empty is the free extent that covers the zone. */
static void remove_zone(struct tdma_zones *zones, struct tdma_extent *empty)
{
	struct tdma_granule *granule = tdma_map_granule_of(empty->offset);

	tdma_heap_drop(&zones->heap, tdma_heap_take(&zones->heap, empty, empty->offset, GRANULE));
	tdma_arena_put(zones->arena, granule->data, false);
	granule->data = NULL;
}

struct tdma_extent *tdma_zone_take(struct tdma_zones *zones, size_t size)
{
	struct tdma_heap *heap = &zones->heap;
	struct tdma_extent *e = tdma_heap_next_free(heap, size, 0);

	tdma_assert_arena_locked(zones->arena);
	if (tdma_heap_preload(heap) || (!e && add_zone(zones)))
		return NULL;
	e = e ?: tdma_heap_next_free(heap, size, 0);
	if (!tdma_heap_preload(heap))
		return tdma_heap_take(heap, e, e->offset, size);
	if (e->size == GRANULE)
		remove_zone(zones, e);
	return NULL;
}

void tdma_zone_put(struct tdma_zones *zones, struct tdma_extent *e)
{
	tdma_assert_arena_locked(zones->arena);
	if (!tdma_map_granule_of(e->offset)->data) {
		tdma_arena_put(zones->arena, e, false);
		return;
	}
	e = tdma_heap_put(&zones->heap, e, false);
	if (e->size == GRANULE)
		remove_zone(zones, e);
}
