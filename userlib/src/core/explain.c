// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include <tdma/ioctl.h>

#include "base/error.h"
#include "core/explain.h"

/* The backend's figures, which do not apply to an arena with a reserve. */
static struct tdma_backend_usage usage_of(const struct tdma_arena *arena)
{
	if (arena->reserve)
		return (struct tdma_backend_usage){ 0 };
	return tdma_backend_usage(arena->backend);
}

/*
 * The module records only what it refuses itself, so it is asked. It can grant that only if the
 * pool has just been resized.
 */
void tdma_record_too_large(struct tdma_backend_handle *backend, size_t span, size_t align)
{
	struct tdma_grant_request request = {
		.length = align_up(min_size(span, SIZE_MAX - GRANULE), GRANULE),
		.align = max_size(align, GRANULE),
	};

	if (backend->is_pool && !backend->ops->grant(backend, &request))
		backend->ops->release(backend, request.offset, request.length);
}

int tdma_explain_too_large(size_t size, size_t align, size_t most)
{
	if (size <= most)
		return tdma_fail(ENOMEM, "%s aligned to %s is too large: there is %s in all",
				 TDMA_BYTES(size), TDMA_BYTES(align), TDMA_BYTES(most));
	return tdma_fail(ENOMEM, "%s is too large: there is %s in all", TDMA_BYTES(size),
			 TDMA_BYTES(most));
}

static int explain_fragmented(const char *size, const char *memory, uint64_t unused, size_t longest)
{
	return tdma_fail(ENOSPC,
			 "cannot allocate %s: the %s is fragmented, with %s free but no suitable run; the longest is %s",
			 size, memory, TDMA_BYTES(unused), TDMA_BYTES(longest));
}

/* A cgroup's path comes last, since a long one is cut. */
static int explain_quota(struct tdma_backend_handle *backend, size_t size, size_t span)
{
	char path[TDMA_CGROUP_PATH_SIZE] = "", shown[256];
	struct tdma_backend_quota quota = tdma_backend_quota(backend, span, path);

	if (!quota.is_cgroups)
		return tdma_fail(EDQUOT,
				 "cannot allocate %s: over the quota of %s; this user holds %s",
				 TDMA_BYTES(size), TDMA_BYTES(quota.bytes),
				 TDMA_BYTES(quota.charged));
	tdma_copy_as_ascii(shown, sizeof(shown), path[0] ? path : "(not visible from here)");
	return tdma_fail(EDQUOT,
			 "cannot allocate %s: over the quota of %s; %s is held by cgroup %s",
			 TDMA_BYTES(size), TDMA_BYTES(quota.bytes), TDMA_BYTES(quota.charged),
			 shown);
}

/* For a scattered pool that has the room: it was the system that had no memory for it. */
static int explain_no_growth(const char *size)
{
	return tdma_fail(ENOMEM,
			 "cannot allocate %s: the pool cannot grow, since its node is out of 2 MiB pages",
			 size);
}

int tdma_explain_file(struct tdma_backend_handle *backend, size_t size, int err)
{
	struct tdma_backend_usage usage = tdma_backend_usage(backend);

	if (!backend->is_pool || (err != ENOMEM && err != ENOSPC && err != EDQUOT))
		return tdma_fail(err, "cannot create a file of %s: %s", TDMA_BYTES(size),
				 strerror(err));
	if (err == EDQUOT)
		return explain_quota(backend, size, size);
	if (backend->scattered && err == ENOMEM && usage.free >= size)
		return explain_no_growth(TDMA_BYTES(size));
	if (err == ENOMEM || usage.free < size)
		return tdma_fail(ENOMEM,
				 "cannot allocate %s: the pool is exhausted, with %s of %s free",
				 TDMA_BYTES(size), TDMA_BYTES(usage.free),
				 TDMA_BYTES(tdma_backend_capacity(backend)));
	return explain_fragmented(TDMA_BYTES(size), "pool", usage.free, usage.largest_free);
}

static const char *memory_name(const struct tdma_allocator *a)
{
	if (a->state.store->arena.reserve)
		return "reserve";
	return a->state.config.backend == TDMA_BACKEND_HOST ? "host backend" : "pool";
}

/* What is free inside slabs counts as free, although only small buffers can use it. */
static int explain_no_room(const struct tdma_allocator *a, const char *size, size_t span)
{
	const struct tdma_store *store = a->state.store;
	const struct tdma_arena *arena = &store->arena;
	struct tdma_backend_usage usage = usage_of(arena);
	uint64_t unused = usage.free + arena->heap.owned_bytes - arena->heap.used_bytes +
			  store->slabs.free_bytes;
	size_t longest = max_size(usage.largest_free, tdma_heap_largest_free(&arena->heap));
	size_t fenced = a->ledger.fenced_bytes;

	if (fenced && unused + fenced >= span)
		return tdma_fail(ENOMEM, "cannot allocate %s: %s is held by fences, and %s is free",
				 size, TDMA_BYTES(fenced), TDMA_BYTES(unused));
	if (!arena->backend->has_window && !arena->reserve)
		return tdma_fail(ENOMEM, "cannot allocate %s: the provider is exhausted after %s",
				 size, TDMA_BYTES(arena->heap.owned_bytes));
	if (arena->backend->scattered && arena->backend->got_enomem && usage.free >= span)
		return explain_no_growth(size);
	if (unused < span)
		return tdma_fail(ENOMEM,
				 "cannot allocate %s: the %s is exhausted, with %s of %s free and %s in use here",
				 size, memory_name(a), TDMA_BYTES(unused),
				 TDMA_BYTES(arena->reserve ? a->state.total_bytes :
							     tdma_backend_capacity(arena->backend)),
				 TDMA_BYTES(a->ledger.allocated_bytes));
	return explain_fragmented(size, memory_name(a), unused, longest);
}

int tdma_explain(struct tdma_allocator *a, size_t size, size_t span, enum tdma_shortage shortage)
{
	struct tdma_arena *arena = &a->state.store->arena;
	const struct tdma_ledger *ledger = &a->ledger;

	tdma_assert_locked(a);
	/* Reclaimed granules would count as free. The slow path has usually left none idle. */
	if (shortage == TDMA_NO_ROOM && tdma_heap_fit(&arena->heap, GRANULE, GRANULE))
		tdma_arena_drop_reclaimed(arena);
	if (shortage == TDMA_NO_ROOM)
		return explain_no_room(a, TDMA_BYTES(size), span);
	if (shortage == TDMA_OVER_LIMIT && ledger->limit_counts_fenced && ledger->fenced_bytes)
		return tdma_fail(EDQUOT,
				 "cannot allocate %s: over the limit of %s, with %s in use and %s held by fences",
				 TDMA_BYTES(size), TDMA_BYTES(ledger->limit),
				 TDMA_BYTES(ledger->allocated_bytes),
				 TDMA_BYTES(ledger->fenced_bytes));
	if (shortage == TDMA_OVER_LIMIT)
		return tdma_fail(EDQUOT, "cannot allocate %s: over the limit of %s, with %s in use",
				 TDMA_BYTES(size), TDMA_BYTES(a->ledger.limit),
				 TDMA_BYTES(a->ledger.allocated_bytes));
	return explain_quota(arena->backend, size, span);
}
