// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "arena/grant.h"
#include "base/cancel.h"
#include "base/error.h"
#include "base/sanitizer.h"
#include "heap/check.h"

/* Enters a new range in the page map. */
static int map_range(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	int err;

	/* The kernel may have reclaimed these very granules from this arena. */
	if (tdma_arena_drop_regranted(arena, start, size) || tdma_heap_preload(&arena->heap))
		return tdma_fail_bookkeeping();
	err = tdma_map_insert(arena->ledger, arena, start, size);
	if (err == -ENOMEM)
		return tdma_fail_bookkeeping();
	if (err)
		return tdma_fail(EINVAL, "the %s at %p %s", TDMA_BYTES(size), (void *)start,
				 err == -EEXIST ? "belong to a tdma allocator already" :
						  "lie beyond the addresses that libtdma can use");
	return 0;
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

int tdma_arena_obtain(struct tdma_arena *arena, struct tdma_grant_request *request,
		      struct tdma_extent **obtained)
{
	struct tdma_backend_handle *backend = arena->backend;
	uintptr_t start;
	int err;

	tdma_assert_arena_locked(arena);
	tdma_assert(!arena->inherited);
	err = backend->ops->grant(backend, request);
	if (err)
		return translate_error(arena, request, -err);

	start = arena->base + request->offset;
	err = map_range(arena, start, request->length);
	if (err) {
		backend->ops->release(backend, request->offset, request->length);
		return err;
	}
	*obtained = tdma_heap_adopt(&arena->heap, tdma_heap_next_hole(&arena->heap, start), start,
				    request->length);
	return 0;
}

int tdma_arena_give_back(struct tdma_arena *arena, struct tdma_extent *e)
{
	size_t start = e->offset, size = e->size;

	tdma_assert(!((start | size) % GRANULE));
	tdma_arena_unmap(arena, start, size);
	tdma_heap_drop(&arena->heap, e);
	if (arena->inherited)
		return 0;
	return arena->backend->ops->release(arena->backend, start - arena->base, size);
}

static void unregister(struct tdma_arena *arena, const struct tdma_extent *e)
{
	TDMA_DEFER_CANCEL;
	struct tdma_registration *registration = tdma_registration_at(e->offset);

	tdma_assert(e->starts_range && e->size == registration->grant.length);
	tdma_mark_accessible(e->offset, e->size);
	if (arena->hooks.release && !arena->hooks_detached)
		arena->hooks.release(arena->hooks.context, &registration->grant);
	arena->registry.nr_grants--;
	tdma_ledger_remove_grant(arena->ledger, e->size);
	tdma_ledger_free(arena->ledger, registration, sizeof(*registration));
}

int tdma_arena_release(struct tdma_arena *arena, struct tdma_extent *e)
{
	tdma_assert_arena_locked(arena);
	if (arena->whole_grants)
		unregister(arena, e);
	return tdma_arena_give_back(arena, e);
}

struct tdma_extent *tdma_arena_unregister_empty(struct tdma_arena *arena, struct tdma_extent *e)
{
	tdma_assert(tdma_is_empty_grant(e));
	e = tdma_arena_claim(arena, e, e->offset, e->size);
	tdma_arena_check_poison(arena, e->offset, e->size);
	unregister(arena, e);
	e->starts_range = false;
	arena->registry.churned = true;
	return e;
}

int tdma_arena_release_empty(struct tdma_arena *arena, struct tdma_extent *e)
{
	return tdma_arena_give_back(arena, tdma_arena_unregister_empty(arena, e));
}

struct tdma_extent *tdma_arena_empty_extent(const struct tdma_arena *arena, struct tdma_ring *link)
{
	const struct tdma_grant *grant = &container_of(link, struct tdma_registration, link)->grant;

	return tdma_heap_next_free(&arena->heap, grant->length, (uintptr_t)grant->base);
}

/* Releases empty grants, the longest unused first, while the arena has more than @most bytes. */
static int release_empty_above(struct tdma_arena *arena, size_t most)
{
	struct tdma_registry *registry = &arena->registry;
	int err = 0;

	while (!err && registry->empty && arena->heap.owned_bytes > most)
		err = tdma_arena_release_empty(arena,
					       tdma_arena_empty_extent(arena, registry->empty));
	return err;
}

/* An arena that is detached or inherited could not get a grant again. */
static void keep_to_budget(struct tdma_arena *arena)
{
	if (!arena->inherited && !tdma_arena_is_detached(arena))
		release_empty_above(arena, tdma_registry_budget(&arena->registry));
}

static int call_grant_hook(struct tdma_arena *arena, struct tdma_grant *grant)
{
	TDMA_DEFER_CANCEL;
	/* The hook gets a copy, so that it can change only the cookie. */
	struct tdma_grant copy = *grant;
	int err = arena->hooks.grant ? arena->hooks.grant(arena->hooks.context, &copy) : 0;

	grant->cookie = copy.cookie;
	return err > 0 ? -EIO : err;
}

static int translate_refusal(int err, size_t size, size_t made_for)
{
	bool lacks_memory = err == ENOMEM || err == ENOSPC || err == EDQUOT || err == EAGAIN;

	if (lacks_memory && size > align_up(made_for, GRANULE))
		return TDMA_NO_ROOM;
	return tdma_fail(err, "the grant hook refused %s: %s", TDMA_BYTES(size), strerror(err));
}

int tdma_arena_register(struct tdma_arena *arena, struct tdma_extent *e, size_t made_for,
			bool optional)
{
	struct tdma_ledger *ledger = arena->ledger;
	struct tdma_registration *new = tdma_ledger_new(ledger, struct tdma_registration);
	size_t size = e->size, peak = arena->registry.peak;
	int err;

	if (!new) {
		tdma_arena_give_back(arena, e);
		return tdma_fail_bookkeeping();
	}
	*new = (struct tdma_registration){
		.grant = { .base = (void *)e->offset, .length = size },
		.made_for = made_for,
	};
	/* First, since the driver may have a limit of its own. */
	arena->registry.peak = max_size(peak, tdma_arena_in_use(arena) + made_for);
	arena->registry.on_empty = keep_to_budget;
	keep_to_budget(arena);

	tdma_mark_accessible(e->offset, size);
	err = call_grant_hook(arena, &new->grant);
	if (err) {
		arena->registry.peak = peak;
		tdma_ledger_free(ledger, new, sizeof(*new));
		tdma_arena_give_back(arena, e);
		return optional ? TDMA_NO_ROOM : translate_refusal(-err, size, made_for);
	}
	for (size_t at = 0; at < size; at += GRANULE)
		tdma_map_granule_of(e->offset + at)->grant = &new->grant;
	e->starts_range = true;
	arena->registry.nr_grants++;
	tdma_ledger_add_grant(ledger, size);
	tdma_mark_inaccessible(e->offset, size);
	return 0;
}

int tdma_arena_check_attached(const struct tdma_arena *arena, size_t size)
{
	if (!tdma_arena_is_detached(arena))
		return 0;
	return tdma_fail(ENODEV, "%s more cannot be registered: the hooks are detached",
			 TDMA_BYTES(size));
}

int tdma_arena_grant(struct tdma_arena *arena, struct tdma_grant_request *request,
		     struct tdma_extent **granted)
{
	int err = tdma_arena_check_attached(arena, request->length) ?:
		  tdma_arena_obtain(arena, request, granted);

	if (err)
		return err;
	if (arena->whole_grants)
		return tdma_arena_register(arena, *granted, request->length, false);
	tdma_mark_inaccessible((*granted)->offset, request->length);
	return 0;
}

static int release_free_granules(struct tdma_arena *arena)
{
	struct tdma_extent *from, *e;
	int err = 0;

	arena->heap.avoid_from = SIZE_MAX;
	while (!err && (from = tdma_heap_fit(&arena->heap, GRANULE, GRANULE))) {
		uintptr_t start = align_up(from->offset, GRANULE);

		if (tdma_heap_preload(&arena->heap))
			return -ENOMEM;
		e = tdma_arena_claim(arena, from, start,
				     align_down(tdma_extent_end(from), GRANULE) - start);
		if (e) {
			tdma_arena_check_poison(arena, e->offset, e->size);
			err = tdma_arena_give_back(arena, e);
		} else {
			err = tdma_arena_drop_reclaimed_in(arena, from);
		}
	}
	return err;
}

int tdma_arena_release_free(struct tdma_arena *arena)
{
	tdma_assert_arena_locked(arena);
	tdma_assert(!(arena->offers_idle && (arena->whole_grants || arena->poisons)));
	return arena->whole_grants ? release_empty_above(arena, 0) : release_free_granules(arena);
}

int tdma_arena_trim(struct tdma_arena *arena)
{
	struct tdma_registry *registry = &arena->registry;
	int err;

	tdma_assert_arena_locked(arena);
	tdma_assert(!tdma_heap_check(&arena->heap));
	err = tdma_arena_release_free(arena);
	registry->peak = tdma_arena_in_use(arena);
	registry->consolidated_for = 0;
	registry->put_off_at = 0;
	registry->churned = false;
	registry->consolidation_due = false;
	registry->no_consolidation = tdma_arena_is_detached(arena);
	return err;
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
		release_free_granules(arena);
	tdma_for_each_extent(e, &arena->heap) {
		if (e->kind != TDMA_EXTENT_FREE)
			continue;
		if (arena->whole_grants)
			unregister(arena, e);
		tdma_arena_unmap(arena, e->offset, e->size);
		if (!arena->inherited && !arena->offers_idle)
			backend->ops->release(backend, e->offset - arena->base, e->size);
	}
	tdma_heap_destroy(&arena->heap);
	backend->ops->destroy(backend);
}
