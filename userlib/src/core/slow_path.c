// SPDX-License-Identifier: MIT
/* What an allocation tries, in order, when the thread's cache cannot serve it. */
#include <errno.h>

#include "arena/poison.h"
#include "core/explain.h"
#include "core/fence.h"
#include "core/slow_path.h"
#include "small/cache.h"

static bool needs_own_grant(const struct tdma_arena *arena, const struct tdma_request *request)
{
	return request->flags & TDMA_ALLOC_EXCLUSIVE && !arena->reserve;
}

static int take_small(struct tdma_allocator *a, struct tdma_request *request, bool scrounge,
		      struct tdma_buffer *buffer)
{
	struct tdma_arena *arena = a->state.arena;
	struct tdma_cache *cache = tdma_cache_start(a, request->class);
	struct tdma_slab *slab;
	size_t index;

	slab = (scrounge ? tdma_slab_scrounge : tdma_slab_find)(arena, cache ? cache->lane : 0,
								request->class);
	if (!slab)
		return TDMA_NO_ROOM;
	index = tdma_slab_take(slab);
	store_relaxed(&slab->states[index], request->size + 1);
	*buffer = tdma_small_view(arena, slab, index);
	request->dirty = request->span;
	tdma_debug_check_free(arena, buffer->start, buffer->span);
	tdma_count_allocation(&a->state, tdma_buffer_allocated(buffer));
	if (cache)
		tdma_cache_refill(a, cache, request->class);
	return 0;
}

static void make_large(struct tdma_allocator *a, const struct tdma_request *request,
		       struct tdma_extent *e, struct tdma_buffer *buffer)
{
	tdma_large_init(e, request->size, request->flags & TDMA_ALLOC_EXCLUSIVE);
	*buffer = tdma_large_view(a->state.arena, e);
	tdma_count_allocation(&a->state, tdma_buffer_allocated(buffer));
}

/* From what the arena has. */
static int take(struct tdma_allocator *a, struct tdma_request *request, struct tdma_buffer *buffer)
{
	struct tdma_arena *arena = a->state.arena;
	struct tdma_extent *e = NULL;

	if (request->class != TDMA_LARGE)
		return take_small(a, request, false, buffer);
	if (!needs_own_grant(arena, request))
		e = tdma_arena_take(arena, request->span, request->align, &request->dirty);
	if (!e)
		return TDMA_NO_ROOM;
	tdma_debug_check_free(arena, e->offset, e->size);
	make_large(a, request, e, buffer);
	return 0;
}

/* Always fresh, so that a dma-buf of it shows nothing of earlier buffers. */
static int take_own_grant(struct tdma_allocator *a, struct tdma_request *request,
			  unsigned int flags, struct tdma_buffer *buffer)
{
	struct tdma_ask ask = { .length = request->span, .align = request->align, .flags = flags };
	struct tdma_arena *arena = a->state.arena;
	struct tdma_extent *e;
	int err = tdma_arena_grant(arena, &ask, &e);

	if (err)
		return err;
	request->dirty = arena->source->zeroed ? 0 : e->size;
	tdma_debug_poison(arena, e->offset + request->size, e->size - request->size);
	make_large(a, request, e, buffer);
	return 0;
}

/* From the source if need be. @flags are for the last thing asked of it. */
static int grow_and_take(struct tdma_allocator *a, struct tdma_request *request,
			 unsigned int flags, struct tdma_buffer *buffer)
{
	bool small = request->class != TDMA_LARGE;
	struct tdma_arena *arena = a->state.arena;
	int err = 0;

	if (needs_own_grant(arena, request))
		return take_own_grant(a, request, flags, buffer);
	/* More than once only if the kernel takes what it has just granted. */
	while (!err) {
		if (!take(a, request, buffer))
			return 0;
		err = small ? tdma_slab_grow(arena, request->class, flags) :
			      tdma_arena_grow(arena, request->span, request->align, flags);
	}
	return small && !take_small(a, request, true, buffer) ? 0 : err;
}

static size_t charge(const struct tdma_state *state, const struct tdma_request *request)
{
	return state->config.debug ? request->size : request->span;
}

/* Cached blocks count against the limit, so that a cache can serve with no check. */
static bool fits_limit(struct tdma_allocator *a, const struct tdma_request *request)
{
	if (tdma_within_limit(&a->state, charge(&a->state, request)))
		return true;
	tdma_caches_stop(a);
	return tdma_within_limit(&a->state, charge(&a->state, request));
}

static int try_everything(struct tdma_allocator *a, struct tdma_request *request,
			  struct tdma_buffer *buffer)
{
	unsigned int last_flags = request->will_wait ? TDMA_ASK_QUIET : 0;
	int err;

	if (request->flags & TDMA_ALLOC_NO_RETRY)
		return grow_and_take(a, request, last_flags, buffer);
	if (a->state.fences.count) {
		tdma_unlock(&a->lock);
		tdma_fences_poll(a);
		tdma_lock(&a->lock);
		if (!fits_limit(a, request))
			return TDMA_OVER_LIMIT;
	}
	err = grow_and_take(a, request, TDMA_ASK_QUIET, buffer);
	if (err <= 0)
		return err;
	tdma_caches_stop(a);
	if (!take(a, request, buffer))
		return 0;
	tdma_arena_trim(a->state.arena);
	return grow_and_take(a, request, last_flags, buffer);
}

/* Refuses what would not fit if nothing else were allocated. */
static int check_possible(const struct tdma_arena *arena, const struct tdma_request *request)
{
	const struct tdma_grant *reserve = arena->reserve;
	uintptr_t start = reserve ? (uintptr_t)reserve->base : arena->base;
	size_t room = reserve ? reserve->length : arena->source->length ?: TDMA_SIZE_MAX;

	if (request->align > arena->source->max_align)
		return tdma_fail(EINVAL, "no address here is aligned to %s; the most is %s",
				 TDMA_BYTES(request->align), TDMA_BYTES(arena->source->max_align));
	if (request->span > room || (-start & (request->align - 1)) > room - request->span)
		return tdma_explain_too_large(request->size, request->align, room);
	return 0;
}

int tdma_obtain(struct tdma_allocator *a, struct tdma_request *request, struct tdma_buffer *buffer)
{
	struct tdma_state *state = &a->state;
	int err = state->arena ? 0 : tdma_attach_source(a, tdma_config_open_source(&state->config));

	if (!err)
		err = check_possible(state->arena, request);
	if (err)
		return err;
	if (!fits_limit(a, request))
		err = TDMA_OVER_LIMIT;
	else if (take(a, request, buffer))
		err = try_everything(a, request, buffer);
	if (err <= 0)
		return err;
	request->may_pass = request->will_wait && !tdma_is_hopeless(a, charge(state, request), err);
	return tdma_explain(a, request->size, request->span, err);
}
