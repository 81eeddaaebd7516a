// SPDX-License-Identifier: MIT
/* The statistics of allocators and pools, and the limit. */
#include <errno.h>
#include <string.h>

#include "backend/pools.h"
#include "base/error.h"
#include "core/allocator.h"

/* A larger size can only come from a struct that was not initialised. */
#define LONGEST_STRUCT 4096

/* @out starts with its size. */
static int check_size(const void *out, const char *what)
{
	size_t size;

	if (!out)
		return tdma_fail_null(what);
	size = *(const size_t *)out;
	if (size < sizeof(size) || size > LONGEST_STRUCT)
		return tdma_fail(EINVAL, "the size of %s is %zu; set it to sizeof the struct", what,
				 size);
	return 0;
}

/* Fills the caller's struct, which starts with its size and may be older or newer than ours. */
static void copy_out(void *to, const void *from, size_t our_size)
{
	size_t size = *(size_t *)to;

	memset(to, 0, size);
	memcpy(to, from, min_size(size, our_size));
	*(size_t *)to = size;
}

static void add_store(const struct tdma_store *store, struct tdma_stats *stats)
{
	const struct tdma_arena *arena = &store->arena;

	stats->bookkeeping_bytes += tdma_arena_bookkeeping(arena);
	stats->bytes_reserved += arena->inherited ? arena->heap.used_bytes :
						    arena->heap.owned_bytes;
	if (!arena->inherited)
		stats->largest_free_block = tdma_heap_largest_free(&arena->heap);
}

static struct tdma_stats read_stats(struct tdma_allocator *a)
{
	const struct tdma_ledger *ledger = &a->ledger;
	struct tdma_stats stats = {
		.allocations = ledger->allocations,
		.bytes_in_use = ledger->allocated_bytes,
		.peak_bytes_in_use = ledger->peak_bytes,
		.largest_allocation = ledger->largest_allocation,
		.bytes_reserved = a->state.imported_bytes,
		.bytes_limit = a->state.config.limit,
		.bytes_fenced = ledger->fenced_bytes,
		.bytes_total = a->state.total_bytes,
		.bookkeeping_bytes = sizeof(*a) + ledger->bookkeeping_bytes,
		.bytes_imported = a->state.imported_bytes,
		.grants_made = ledger->grants.added,
		.grants_released = ledger->grants.removed,
		.peak_grants = ledger->grants.peak,
		.bytes_granted = ledger->granted_bytes.added,
		.bytes_released = ledger->granted_bytes.removed,
		.peak_bytes_granted = ledger->granted_bytes.peak,
	};

	tdma_caches_add_stats(&a->caches, &stats);
	tdma_for_each_store(store, a)
		add_store(store, &stats);
	return stats;
}

/* Only a contiguous pool's capacity changes, and a reserve's never. */
static void follow_resize(struct tdma_allocator *a)
{
	struct tdma_backend_handle *backend = a->state.store->arena.backend;

	if (!backend->is_pool || backend->scattered || a->state.config.reserve)
		return;
	tdma_backend_usage(backend);
	a->state.total_bytes = tdma_store_total(&a->state.config, backend);
}

int tdma_get_stats(struct tdma_allocator *a, struct tdma_stats *stats)
{
	struct tdma_stats now;
	int err;

	if (!a)
		return tdma_fail_null("the allocator");
	err = check_size(stats, "the statistics' struct");
	if (err)
		return err;
	tdma_allocator_lock(a);
	if (a->state.store) {
		tdma_arena_drop_reclaimed(&a->state.store->arena);
		follow_resize(a);
	}
	now = read_stats(a);
	tdma_allocator_unlock(a);
	copy_out(stats, &now, sizeof(now));
	return 0;
}

int tdma_clear_stats(struct tdma_allocator *a)
{
	if (!a)
		return tdma_fail_null("the allocator");
	tdma_allocator_lock(a);
	tdma_caches_stop(&a->caches);
	tdma_ledger_clear_stats(&a->ledger);
	tdma_allocator_unlock(a);
	return 0;
}

int tdma_set_limit(struct tdma_allocator *a, size_t limit)
{
	if (!a)
		return tdma_fail_null("the allocator");
	tdma_allocator_lock(a);
	a->state.config.limit = limit;
	tdma_ledger_set_limit(&a->ledger, limit);
	tdma_caches_stop(&a->caches);
	tdma_allocator_unlock(a);
	return 0;
}

int tdma_get_pool(unsigned int index, struct tdma_pool_info *info)
{
	struct tdma_pool_info pool = { 0 };
	int err = check_size(info, "the pool's struct");

	if (err)
		return err;
	err = tdma_describe_pool(index, &pool);
	if (err)
		return tdma_fail(-err, "cannot read pool %u in /sys/class/tdma: %s", index,
				 strerror(-err));
	copy_out(info, &pool, sizeof(pool));
	return 0;
}
