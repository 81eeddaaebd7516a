// SPDX-License-Identifier: MIT
#include "arena/grant.h"
#include "arena/grow.h"
#include "core/request.h"

static int place_small(struct tdma_allocator *a, struct tdma_request *request, bool in_any_slab,
		       struct tdma_buffer *buffer)
{
	struct tdma_store *store = a->state.store;
	struct tdma_cache *cache = tdma_cache_start(&a->caches, request->class);
	size_t index, lane = cache ? cache->lane : 0;
	struct tdma_slab *slab;
	int err;

	if (in_any_slab) {
		slab = tdma_slab_get_any(&store->slabs, lane, request->class);
		err = slab ? 0 : TDMA_NO_ROOM;
	} else {
		err = tdma_slab_get(&store->slabs, lane, request->class, &slab);
	}
	if (err)
		return err;
	index = lowest_bit(tdma_slab_take_blocks(&store->slabs, slab, 1));
	store_relaxed(&slab->states[index], request->size);
	*buffer = tdma_small_view(store, slab, index);
	request->dirty = request->span;
	tdma_arena_check_poison(&store->arena, buffer->start, buffer->span);
	tdma_ledger_add_buffer(&a->ledger, request->charge);
	if (cache)
		tdma_cache_refill(cache, request->class);
	return 0;
}

static void place_in_extent(struct tdma_allocator *a, const struct tdma_request *request,
			    struct tdma_extent *e, struct tdma_buffer *buffer)
{
	tdma_large_init(e, request->size, request->flags & TDMA_ALLOC_EXCLUSIVE);
	*buffer = tdma_large_view(a->state.store, e);
	tdma_ledger_add_buffer(&a->ledger, tdma_buffer_allocated(buffer));
}

static bool needs_own_grant(const struct tdma_arena *arena, const struct tdma_request *request)
{
	return request->flags & TDMA_ALLOC_EXCLUSIVE && !arena->reserve;
}

int tdma_place(struct tdma_allocator *a, struct tdma_request *request, struct tdma_buffer *buffer)
{
	struct tdma_arena *arena = &a->state.store->arena;
	struct tdma_extent *e = NULL;

	tdma_assert_locked(a);
	if (request->class != TDMA_LARGE)
		return place_small(a, request, false, buffer);
	if (request->slack)
		e = tdma_arena_take_with_slack(arena, request->span - request->slack,
					       request->align, &request->dirty);
	else if (!needs_own_grant(arena, request))
		e = tdma_arena_take(arena, request->span, request->align, &request->dirty);
	if (!e)
		return TDMA_NO_ROOM;
	tdma_arena_check_poison(arena, e->offset, e->size);
	place_in_extent(a, request, e, buffer);
	return 0;
}

/* An exclusive buffer gets fresh granules, so that its dma-buf shows nothing of earlier buffers. */
static int place_in_own_grant(struct tdma_allocator *a, struct tdma_request *request,
			      unsigned int flags, struct tdma_buffer *buffer)
{
	struct tdma_arena *arena = &a->state.store->arena;
	struct tdma_grant_request grant_request = {
		.length = request->span,
		.align = request->align,
		.flags = flags,
	};
	struct tdma_extent *e;
	int err = tdma_arena_grant(arena, &grant_request, &e);

	if (err)
		return err;
	request->dirty = arena->backend->grants_zeroed ? 0 : e->size;
	tdma_arena_poison(arena, e->offset + request->size, e->size - request->size);
	place_in_extent(a, request, e, buffer);
	return 0;
}

static int grow_for(struct tdma_store *store, const struct tdma_request *request,
		    unsigned int flags)
{
	if (request->class != TDMA_LARGE)
		return tdma_slabs_grow(&store->slabs, request->class, flags);
	return tdma_arena_grow(&store->arena, request->span, request->align, flags);
}

int tdma_grow_and_place(struct tdma_allocator *a, struct tdma_request *request, unsigned int flags,
			struct tdma_buffer *buffer)
{
	struct tdma_store *store = a->state.store;
	bool small = request->class != TDMA_LARGE;
	int err = 0;

	if (needs_own_grant(&store->arena, request))
		return place_in_own_grant(a, request, flags, buffer);
	/* It grows more than once only if the kernel reclaims what it has just granted. */
	while (!err) {
		bool avoiding;

		err = tdma_place(a, request, buffer);
		if (err <= 0)
			return err;
		/* The gaps between slabs come after free granules, but before others' idle ones. */
		avoiding = store->arena.heap.avoid_from != SIZE_MAX;
		err = grow_for(store, request, avoiding ? TDMA_GRANT_FREE_ONLY : flags);
		if (err > 0 && avoiding) {
			store->arena.heap.avoid_from = SIZE_MAX;
			err = 0;
		}
	}
	return err > 0 && small && !place_small(a, request, true, buffer) ? 0 : err;
}
