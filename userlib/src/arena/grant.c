// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "arena/grant.h"
#include "base/error.h"
#include "base/sanitizer.h"
#include "heap/check.h"

/* Calls the grant hook, and points each granule's entry in the page map at the grant. */
static int register_grant(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	struct tdma_grant *grant = tdma_ledger_new(arena->ledger, struct tdma_grant);
	/* The hook gets a copy, so that it can change only the cookie. */
	struct tdma_grant copy = { .base = (void *)start, .length = size };
	int err;

	if (!grant)
		return tdma_fail_bookkeeping();
	*grant = copy;
	err = arena->hooks.grant ? arena->hooks.grant(arena->hooks.context, &copy) : 0;
	if (err) {
		tdma_ledger_free(arena->ledger, grant, sizeof(*grant));
		err = err < 0 ? -err : EIO;
		return tdma_fail(err, "the grant hook refused %s: %s", TDMA_BYTES(size),
				 strerror(err));
	}
	grant->cookie = copy.cookie;
	do {
		size -= GRANULE;
		tdma_map_granule_of(start + size)->grant = grant;
	} while (size);
	return 0;
}

static void unregister_grant(struct tdma_arena *arena, struct tdma_grant *grant)
{
	tdma_mark_accessible((uintptr_t)grant->base, grant->length);
	if (arena->hooks.release && !arena->hooks_detached)
		arena->hooks.release(arena->hooks.context, grant);
	tdma_ledger_free(arena->ledger, grant, sizeof(*grant));
}

/* Enters a new grant in the page map, and registers it if grants stay whole. */
static int map_grant(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	int err;

	/* The kernel may have reclaimed these very granules from this arena. */
	if (tdma_arena_drop_reclaimed(arena) || tdma_heap_preload(&arena->heap))
		return tdma_fail_bookkeeping();
	err = tdma_map_insert(arena->ledger, arena, start, size);
	if (err == -ENOMEM)
		return tdma_fail_bookkeeping();
	if (err)
		return tdma_fail(EINVAL, "the %s at %p %s", TDMA_BYTES(size), (void *)start,
				 err == -EEXIST ? "belong to a tdma allocator already" :
						  "lie beyond the addresses that libtdma can use");
	err = arena->whole_grants ? register_grant(arena, start, size) : 0;
	if (err)
		tdma_map_remove(start, size);
	return err;
}

static void unmap_grant(struct tdma_arena *arena, const struct tdma_extent *e)
{
	if (arena->whole_grants)
		unregister_grant(arena, tdma_map_granule_of(e->offset)->grant);
	tdma_arena_unmap(arena, e->offset, e->size);
}

/* Turns the backend's (positive) errno into a shortage or a fatal error. */
static int translate_error(const struct tdma_arena *arena, const struct tdma_grant_request *request,
			   int err)
{
	if (err == ENOMEM || err == ENOSPC || err == EBUSY)
		return TDMA_NO_ROOM;
	if (err == EDQUOT)
		return TDMA_OVER_QUOTA;
	if (!arena->backend->has_window)
		return tdma_fail(err, "the provider's memory is not aligned to %s",
				 TDMA_BYTES(request->align));
	return tdma_fail(err, "cannot get %s from the pool: %s", TDMA_BYTES(request->length),
			 strerror(err));
}

int tdma_arena_grant(struct tdma_arena *arena, struct tdma_grant_request *request,
		     struct tdma_extent **granted)
{
	struct tdma_backend_handle *backend = arena->backend;
	uintptr_t start;
	int err;

	tdma_assert_arena_locked(arena);
	tdma_assert(!arena->inherited);
	if (arena->hooks_detached && tdma_arena_has_hooks(arena))
		return tdma_fail(ENODEV, "%s more cannot be registered: the hooks are detached",
				 TDMA_BYTES(request->length));
	err = backend->ops->grant(backend, request);
	if (err)
		return translate_error(arena, request, -err);

	start = arena->base + request->offset;
	err = map_grant(arena, start, request->length);
	if (err) {
		backend->ops->release(backend, request->offset, request->length);
		return err;
	}
	*granted = tdma_heap_adopt(&arena->heap, tdma_heap_next_hole(&arena->heap, start), start,
				   request->length);
	(*granted)->starts_range = arena->whole_grants;
	tdma_mark_inaccessible(start, request->length);
	return 0;
}

int tdma_arena_release(struct tdma_arena *arena, struct tdma_extent *e)
{
	size_t start = e->offset, size = e->size;

	tdma_assert(!((start | size) % GRANULE));
	unmap_grant(arena, e);
	tdma_heap_drop(&arena->heap, e);
	if (arena->inherited)
		return 0;
	return arena->backend->ops->release(arena->backend, start - arena->base, size);
}

/* The granules of the free extent @e that the backend can take back. */
static struct tdma_granules releasable(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	if (arena->whole_grants && e->size != tdma_map_granule_of(e->offset)->grant->length)
		return (struct tdma_granules){};
	return tdma_granules_within(arena, e, e->offset, e->size);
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
		if (tdma_heap_preload(&arena->heap))
			return -ENOMEM;
		e = tdma_arena_claim(arena, e, arena->base + run.first * GRANULE,
				     (run.end - run.first) * GRANULE);
		if (e) {
			tdma_arena_check_poison(arena, e->offset, e->size);
			err = tdma_arena_release(arena, e);
		} else {
			err = tdma_arena_drop_reclaimed(arena);
			size = GRANULE;
			offset = 0;
		}
	}
	return err;
}

int tdma_arena_trim(struct tdma_arena *arena)
{
	tdma_assert_arena_locked(arena);
	tdma_assert(!(arena->offers_idle && (arena->whole_grants || arena->poisons)));
	tdma_assert(!tdma_heap_check(&arena->heap));
	return arena->reserve ? 0 : release_all_free(arena);
}

void tdma_arena_destroy(struct tdma_arena *arena)
{
	struct tdma_backend_handle *backend = arena->backend;

	tdma_assert_arena_locked(arena);
	tdma_assert(!arena->heap.used_bytes && !tdma_heap_check(&arena->heap));
	/*
	 * Closing the backend would not free the granules while a forked child has the window
	 * mapped. Idle granules have to be claimed before they are released; others are released
	 * below, which needs no bookkeeping and so cannot fail.
	 */
	if (arena->offers_idle)
		release_all_free(arena);
	tdma_for_each_extent(e, &arena->heap) {
		if (e->kind != TDMA_EXTENT_FREE)
			continue;
		unmap_grant(arena, e);
		if (!arena->inherited && !arena->offers_idle)
			backend->ops->release(backend, e->offset - arena->base, e->size);
	}
	tdma_heap_destroy(&arena->heap);
	backend->ops->destroy(backend);
}
