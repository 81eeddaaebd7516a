// SPDX-License-Identifier: GPL-2.0-only
/* This follows kmod/core/alloc.c and reclaim.c, for one client that pins nothing. */
#include <errno.h>
#include <sys/mman.h>

#include <tdma/ioctl.h>

#include "api/open.h"
#include "backend/window.h"
#include "model_pool.h"
#include "util.h"

#define GRANULE TDMA_GRANULE_SIZE
/* Odd, as a real pool starts wherever the kernel had room. */
#define FIRST_PHYSICAL_GRANULE 2381

struct model_pool {
	struct tdma_backend_handle backend;
	struct tdma_buddy buddy;
	bool *owned;
	u32 free;
};

/* In granules. With @fixed, only the run at @first will do. */
struct wanted_run {
	u32 first, count;
	u64 align;
	bool fixed;
};

static bool is_idle(const struct model_pool *pool, u32 index)
{
	return pool->backend.idle_bitmap[index / 64] >> index % 64 & 1;
}

static void clear_idle(struct model_pool *pool, u32 index)
{
	pool->backend.idle_bitmap[index / 64] &= ~(1ULL << index % 64);
}

static void take_back(struct model_pool *pool, u32 first, u32 count)
{
	for (u32 i = first; i < first + count; i++)
		pool->owned[i] = false;
	tdma_buddy_give(&pool->buddy, first, count);
	pool->free += count;
}

static int find_free(const struct model_pool *pool, const struct wanted_run *run, u32 *first)
{
	if (run->count > pool->buddy.size)
		return -ENOMEM;
	if (run->fixed) {
		*first = run->first;
		return tdma_buddy_is_free(&pool->buddy, *first, run->count) ? 0 : -EBUSY;
	}
	if (tdma_buddy_find(&pool->buddy, run->count, run->align, first))
		return 0;
	return run->count > pool->free ? -ENOMEM : -ENOSPC;
}

/* Return: the granule that stands in the way, or @end once there is none. */
static u32 clear_run(struct model_pool *pool, u32 first, u32 end)
{
	for (u32 i = first; i < end; i++)
		if (pool->owned[i] && !is_idle(pool, i))
			return i;
	for (u32 i = first; i < end; i++) {
		if (pool->owned[i]) {
			clear_idle(pool, i);
			take_back(pool, i, 1);
		}
	}
	return end;
}

static bool reclaim_idle(struct model_pool *pool, const struct wanted_run *run)
{
	u64 limit = run->fixed ? run->first + run->count : pool->buddy.size;
	u64 first = tdma_buddy_align_up(&pool->buddy, run->first, run->align);

	while (first + run->count <= limit) {
		u32 obstacle = clear_run(pool, first, first + run->count);

		if (obstacle == first + run->count)
			return true;
		first = tdma_buddy_align_up(&pool->buddy, obstacle + 1, run->align);
	}
	return false;
}

static int model_grant(struct tdma_backend_handle *backend, struct tdma_grant_request *request)
{
	struct model_pool *pool = (struct model_pool *)backend;
	bool fixed = request->flags & TDMA_GRANT_AT;
	struct wanted_run run = {
		.first = fixed ? request->offset / GRANULE : 0,
		.count = request->length / GRANULE,
		.align = request->align / GRANULE ?: 1,
		.fixed = fixed,
	};
	u32 first;
	int error;

	if (fixed && request->offset + request->length > backend->length)
		return -EINVAL;
	do {
		error = find_free(pool, &run, &first);
	} while (error && !(request->flags & TDMA_GRANT_FREE_ONLY) && reclaim_idle(pool, &run));
	if (error)
		return error;

	tdma_buddy_take(&pool->buddy, first, run.count);
	pool->free -= run.count;
	for (u32 i = first; i < first + run.count; i++) {
		pool->owned[i] = true;
		clear_idle(pool, i);
	}
	request->offset = first * GRANULE;
	return 0;
}

static int model_release(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	struct model_pool *pool = (struct model_pool *)backend;

	for (size_t at = offset; at < offset + length; at += GRANULE)
		if (at >= backend->length || !pool->owned[at / GRANULE])
			return -ENOENT;
	take_back(pool, offset / GRANULE, length / GRANULE);
	return 0;
}

static void model_get_usage(struct tdma_backend_handle *backend, struct tdma_backend_usage *usage)
{
	struct model_pool *pool = (struct model_pool *)backend;

	*usage = (struct tdma_backend_usage){
		.free = pool->free * GRANULE,
		.largest_free = tdma_buddy_longest(&pool->buddy) * GRANULE,
	};
}

static void model_destroy(struct tdma_backend_handle *backend)
{
	struct model_pool *pool = (struct model_pool *)backend;

	munmap((void *)backend->base, backend->length);
	free((void *)backend->idle_bitmap);
	free(pool->buddy.nodes);
	free(pool->owned);
	free(pool);
}

static const struct tdma_backend_ops model_ops = {
	.grant = model_grant,
	.release = model_release,
	.get_usage = model_get_usage,
	.destroy = model_destroy,
};

void model_buddy_init(struct tdma_buddy *buddy, size_t size)
{
	u32 granules = size / GRANULE;

	if (size < GRANULE || size > TDMA_BUDDY_MAX_SIZE * GRANULE)
		errx(1, "no pool can have %zu bytes", size);
	tdma_buddy_init(buddy, xcalloc(tdma_buddy_nodes_needed(granules), sizeof(*buddy->nodes)),
			FIRST_PHYSICAL_GRANULE, granules);
}

struct tdma_allocator *open_model_pool(size_t size)
{
	return open_model_pool_with(size, (struct tdma_options){});
}

struct tdma_allocator *open_model_pool_with(size_t size, struct tdma_options options)
{
	struct model_pool *pool = xcalloc(1, sizeof(*pool));
	struct tdma_allocator *allocator;
	size_t align_offset;
	u64 align;

	model_buddy_init(&pool->buddy, size);
	pool->free = pool->buddy.size;
	pool->owned = xcalloc(pool->free, sizeof(*pool->owned));
	align = tdma_buddy_max_align(&pool->buddy);
	align_offset = tdma_buddy_align_up(&pool->buddy, 0, align) * GRANULE;
	pool->backend = (struct tdma_backend_handle){
		.ops = &model_ops,
		.base = (uintptr_t)tdma_window_reserve(size, align * GRANULE, align_offset),
		.length = size,
		.max_align = align * GRANULE,
		.has_window = true,
		.has_idle_bitmap = true,
		.idle_bitmap = xcalloc(pool->free / 64 + 1, sizeof(uint64_t)),
		.grants_zeroed = true,
	};
	if (!pool->backend.base)
		errx(1, "cannot reserve %.0f MiB of address space", in_mib(size));

	options.size = sizeof(options);
	allocator = tdma_open_backend(&options, &pool->backend);
	if (!allocator)
		errx(1, "%s", tdma_last_error());
	return allocator;
}
