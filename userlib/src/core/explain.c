// SPDX-License-Identifier: MIT
#include <errno.h>

#include "core/explain.h"

static struct tdma_space measure(const struct tdma_arena *arena)
{
	struct tdma_space space = { .quota = UINT64_MAX };

	if (arena->source->ops->measure && !arena->reserve)
		arena->source->ops->measure(arena->source, &space);
	return space;
}

int tdma_explain_too_large(size_t size, size_t align, size_t most)
{
	if (size <= most)
		return tdma_fail(ENOMEM, "%s aligned to %s is too large: there is %s in all",
				 TDMA_BYTES(size), TDMA_BYTES(align), TDMA_BYTES(most));
	return tdma_fail(ENOMEM, "%s is too large: there is %s in all", TDMA_BYTES(size),
			 TDMA_BYTES(most));
}

static const char *memory_name(const struct tdma_arena *arena)
{
	if (arena->reserve)
		return "reserve";
	if (arena->allocator->state.config.backend == TDMA_BACKEND_HOST)
		return "host backend";
	return "pool";
}

static int explain_no_room(const struct tdma_state *state, const char *size, size_t span)
{
	const struct tdma_arena *arena = state->arena;
	struct tdma_space space = measure(arena);
	uint64_t spare = space.free + arena->heap.owned_bytes - arena->heap.used_bytes;
	size_t longest = max_size(space.largest_free, tdma_heap_largest_free(&arena->heap));

	if (state->fenced && spare + state->fenced >= span)
		return tdma_fail(ENOMEM, "cannot allocate %s: %s is held by fences, and %s is free",
				 size, TDMA_BYTES(state->fenced), TDMA_BYTES(spare));
	if (!arena->source->length && !arena->reserve)
		return tdma_fail(ENOMEM, "cannot allocate %s: the provider is exhausted after %s",
				 size, TDMA_BYTES(arena->heap.owned_bytes));
	if (spare < span)
		return tdma_fail(ENOMEM,
				 "cannot allocate %s: the %s is exhausted, with %s of %s free and %s in use here",
				 size, memory_name(arena), TDMA_BYTES(spare),
				 TDMA_BYTES(arena->reserve ? state->total : arena->source->length),
				 TDMA_BYTES(state->taken));
	return tdma_fail(ENOSPC,
			 "cannot allocate %s: the %s is fragmented, with %s free but no suitable run; the longest is %s",
			 size, memory_name(arena), TDMA_BYTES(spare), TDMA_BYTES(longest));
}

int tdma_explain(struct tdma_allocator *a, size_t size, size_t span, enum tdma_shortage shortage)
{
	const struct tdma_state *state = &a->state;
	struct tdma_space space;

	if (shortage == TDMA_NO_ROOM)
		return explain_no_room(state, TDMA_BYTES(size), span);
	if (shortage == TDMA_OVER_LIMIT)
		return tdma_fail(EDQUOT, "cannot allocate %s: over the limit of %s, with %s in use",
				 TDMA_BYTES(size), TDMA_BYTES(state->limit),
				 TDMA_BYTES(state->taken));
	space = measure(state->arena);
	return tdma_fail(EDQUOT, "cannot allocate %s: over the quota of %s; this user holds %s",
			 TDMA_BYTES(size), TDMA_BYTES(space.quota), TDMA_BYTES(space.charged));
}

bool tdma_is_hopeless(struct tdma_allocator *a, size_t span, enum tdma_shortage shortage)
{
	if (shortage == TDMA_OVER_LIMIT)
		return span > a->state.limit;
	return align_up(span, GRANULE) > measure(a->state.arena).quota;
}
