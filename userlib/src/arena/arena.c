// SPDX-License-Identifier: MIT
/* How granules enter and leave an arena. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "arena/arena.h"
#include "arena/poison.h"
#include "base/error.h"
#include "base/sanitizer.h"

struct tdma_arena *tdma_arena_create(struct tdma_allocator *a, struct tdma_source *source)
{
	const struct tdma_config *config = &a->state.config;
	struct tdma_arena *arena = calloc(1, sizeof(*arena));
	size_t length = source->length ?: TDMA_MAP_END;

	if (!arena)
		goto destroy_source;
	arena->allocator = a;
	arena->source = source;
	arena->base = source->base;
	if (tdma_heap_init(&arena->heap, source->base, length, length) || tdma_zones_init(arena))
		goto free_arena;
	arena->whole_grants = config->has_hooks || config->reserve || !source->length;
	/* Poison has to stay where it can be read. */
	if (!arena->whole_grants && !config->debug)
		arena->idle = source->idle;
	a->state.bookkeeping += sizeof(*arena);
	return arena;

free_arena:
	tdma_heap_destroy(&arena->heap);
	free(arena);
destroy_source:
	source->ops->destroy(source);
	return NULL;
}

static void forget(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	tdma_track_show(start, size);
	arena->slab_maps -= tdma_map_disown(start, size);
}

/* The first run of granules that the kernel took from the free extent @e. It may be empty. */
static struct tdma_granules find_lost(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	struct tdma_granules run = tdma_arena_whole(arena, e, e->offset, e->size);

	run.first = tdma_idle_find(arena->idle, run.first, run.end, false);
	run.end = tdma_idle_find(arena->idle, run.first, run.end, true);
	return run;
}

bool tdma_arena_reconcile(struct tdma_arena *arena)
{
	struct tdma_heap *heap = &arena->heap;
	size_t size = GRANULE, offset = 0;
	struct tdma_extent *e;

	if (!arena->idle)
		return true;
	while ((e = tdma_heap_next_free(heap, size, offset))) {
		struct tdma_granules lost = find_lost(arena, e);

		size = e->size;
		offset = e->offset + 1;
		if (lost.first >= lost.end)
			continue;
		if (!tdma_heap_prepare(heap))
			return false;
		e = tdma_heap_take(heap, e, arena->base + lost.first * GRANULE,
				   (lost.end - lost.first) * GRANULE);
		forget(arena, e->offset, e->size);
		tdma_heap_drop(heap, e);
		/* What is left of the extent is shorter, and may have lost more. */
		size = GRANULE;
		offset = 0;
	}
	return true;
}

static bool calls_hooks(const struct tdma_arena *arena)
{
	return !arena->inherited && !load_relaxed(&arena->allocator->detached);
}

/* Makes a record of a range that stays whole, and tells the hook. */
static int register_grant(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	struct tdma_state *state = &arena->allocator->state;
	const struct tdma_hooks *hooks = &state->config.hooks;
	struct tdma_grant *grant = malloc(sizeof(*grant));
	struct tdma_grant shown = { .base = (void *)start, .length = size };
	int err;

	if (!grant)
		return tdma_fail_bookkeeping();
	*grant = shown;
	err = hooks->grant ? hooks->grant(hooks->context, &shown) : 0;
	if (err) {
		free(grant);
		err = err < 0 ? -err : EIO;
		return tdma_fail(err, "the grant hook refused %s: %s", TDMA_BYTES(size),
				 strerror(err));
	}
	grant->cookie = shown.cookie;
	do {
		size -= GRANULE;
		tdma_map_own_granule(start + size)->grant = grant;
	} while (size);
	state->bookkeeping += sizeof(*grant);
	return 0;
}

static void unregister_grant(struct tdma_arena *arena, struct tdma_grant *grant)
{
	struct tdma_state *state = &arena->allocator->state;
	const struct tdma_hooks *hooks = &state->config.hooks;

	tdma_track_show((uintptr_t)grant->base, grant->length);
	if (hooks->release && calls_hooks(arena))
		hooks->release(hooks->context, grant);
	state->bookkeeping -= sizeof(*grant);
	free(grant);
}

static int own(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	int err;

	/* The grant may hold granules that were taken from this very arena. */
	if (!tdma_arena_reconcile(arena) || !tdma_heap_prepare(&arena->heap))
		return tdma_fail_bookkeeping();
	err = tdma_map_own(arena->allocator, arena, start, size);
	if (err == -ENOMEM)
		return tdma_fail_bookkeeping();
	if (err)
		return tdma_fail(EINVAL, "the %s at %p %s", TDMA_BYTES(size), (void *)start,
				 err == -EEXIST ? "belong to a tdma allocator already" :
						  "lie beyond the addresses that libtdma can use");
	err = arena->whole_grants ? register_grant(arena, start, size) : 0;
	if (err)
		tdma_map_disown(start, size);
	return err;
}

static int refused(const struct tdma_arena *arena, const struct tdma_ask *ask, int err)
{
	if (err == ENOMEM || err == ENOSPC || err == EBUSY)
		return TDMA_NO_ROOM;
	if (err == EDQUOT)
		return TDMA_OVER_QUOTA;
	if (!arena->source->length)
		return tdma_fail(err, "the provider's memory is not aligned to %s",
				 TDMA_BYTES(ask->align));
	return tdma_fail(err, "cannot get %s from the pool: %s", TDMA_BYTES(ask->length),
			 strerror(err));
}

int tdma_arena_grant(struct tdma_arena *arena, struct tdma_ask *ask, struct tdma_extent **granted)
{
	struct tdma_source *source = arena->source;
	uintptr_t start;
	int err;

	if (arena->allocator->state.config.has_hooks && !calls_hooks(arena))
		return tdma_fail(ENODEV, "%s more cannot be registered: the hooks are detached",
				 TDMA_BYTES(ask->length));
	err = source->ops->grant(source, ask);
	if (err)
		return refused(arena, ask, -err);

	start = arena->base + ask->offset;
	err = own(arena, start, ask->length);
	if (err) {
		source->ops->release(source, ask->offset, ask->length);
		return err;
	}
	*granted = tdma_heap_adopt(&arena->heap, tdma_heap_next_hole(&arena->heap, start), start,
				   ask->length);
	(*granted)->walled = arena->whole_grants;
	tdma_track_hide(start, ask->length);
	return 0;
}

int tdma_arena_release(struct tdma_arena *arena, struct tdma_extent *e)
{
	size_t start = e->offset, size = e->size;

	if (arena->whole_grants)
		unregister_grant(arena, tdma_map_own_granule(start)->grant);
	forget(arena, start, size);
	tdma_heap_drop(&arena->heap, e);
	if (arena->inherited)
		return 0;
	return arena->source->ops->release(arena->source, start - arena->base, size);
}

/* What the source can take back of the free extent @e. It may be nothing. */
static struct tdma_granules releasable(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	if (arena->whole_grants && e->size != tdma_map_own_granule(e->offset)->grant->length)
		return (struct tdma_granules){};
	return tdma_arena_whole(arena, e, e->offset, e->size);
}

static int release_all_free(struct tdma_arena *arena)
{
	size_t size = GRANULE, offset = 0;
	struct tdma_extent *e;
	int err = 0;

	while (!err && (e = tdma_heap_next_free(&arena->heap, size, offset))) {
		struct tdma_granules run = releasable(arena, e);

		size = e->size;
		offset = e->offset + 1;
		if (run.first >= run.end)
			continue;
		if (!tdma_heap_prepare(&arena->heap))
			return -ENOMEM;
		e = tdma_arena_claim(arena, e, arena->base + run.first * GRANULE,
				     (run.end - run.first) * GRANULE);
		if (e) {
			tdma_debug_check_free(arena, e->offset, e->size);
			err = tdma_arena_release(arena, e);
		} else {
			err = tdma_arena_reconcile(arena) ? 0 : -ENOMEM;
			size = GRANULE;
			offset = 0;
		}
	}
	return err;
}

int tdma_arena_trim(struct tdma_arena *arena)
{
	tdma_zones_restart(arena);
	return arena->reserve ? 0 : release_all_free(arena);
}

void tdma_arena_destroy(struct tdma_arena *arena)
{
	struct tdma_source *source = arena->source;

	/* Closing would not do: a forked child may have the window mapped. */
	if (arena->idle)
		release_all_free(arena);
	tdma_for_each_extent(e, &arena->heap) {
		if (e->kind != TDMA_EXTENT_FREE)
			continue;
		if (arena->whole_grants)
			unregister_grant(arena, tdma_map_own_granule(e->offset)->grant);
		forget(arena, e->offset, e->size);
		if (!arena->inherited && !arena->idle)
			source->ops->release(source, e->offset - arena->base, e->size);
	}
	tdma_slab_drop_spares(arena);
	tdma_heap_destroy(&arena->zones.heap);
	tdma_heap_destroy(&arena->heap);
	source->ops->destroy(source);
	arena->allocator->state.bookkeeping -= sizeof(*arena);
	free(arena);
}
