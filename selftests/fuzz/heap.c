// SPDX-License-Identifier: GPL-2.0-only
/*
 * The whole allocator, over a fake pool in which another client takes granules, idle ones
 * included, whenever the input says so. The input is a program of calls.
 */
#include <errno.h>
#include <sys/mman.h>

#include "api/open.h"
#include "backend/window.h"
#include "base/util.h"
#include "fuzz.h"

#define GRANULES	12
#define SLOTS		32

static struct pool {
	_Atomic uint64_t idle;
	struct tdma_backend_handle backend;
	uint64_t ours, theirs;
	bool destroyed;
} pool;

static struct buffer {
	char *at;
	size_t size;
	bool fence_done;
	bool freed;	/* but held by its fence */
} buffers[SLOTS];

static uint64_t mask_of(size_t offset, size_t length)
{
	size_t first = offset / GRANULE, end = align_up(offset + length, GRANULE) / GRANULE;

	assert(first < end && end <= GRANULES);
	return ((1ULL << (end - first)) - 1) << first;
}

static int grant(struct tdma_backend_handle *backend, struct tdma_grant_request *request)
{
	uint64_t spare = request->flags & TDMA_GRANT_FREE_ONLY ? 0 : pool.idle;
	uint64_t taken = pool.theirs | (pool.ours & ~spare);
	bool fixed = request->flags & TDMA_GRANT_AT;

	for (size_t at = 0; at + request->length <= backend->length; at += GRANULE) {
		uint64_t mask = mask_of(at, request->length);

		if (mask & taken ||
		    (fixed ? at != request->offset : (backend->base + at) % request->align))
			continue;
		pool.idle &= ~mask;
		pool.ours |= mask;
		request->offset = at;
		return 0;
	}
	return fixed ? -EBUSY : -ENOMEM;
}

static int release(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	uint64_t mask = mask_of(offset, length);

	assert(!((offset | length) % GRANULE) && (pool.ours & ~pool.idle & mask) == mask);
	pool.ours &= ~mask;
	return 0;
}

static void destroy(struct tdma_backend_handle *backend)
{
	pool.destroyed = true;
}

static void other_client_acts(uint64_t mask)
{
	if (pool.ours & ~pool.idle & mask)
		return;
	pool.idle &= ~mask;
	pool.ours &= ~mask;
	pool.theirs ^= mask;
}

static int hook(void *context, struct tdma_grant *range)
{
	return 0;
}

static struct tdma_allocator *open_allocator(unsigned int mode)
{
	static const struct tdma_backend_ops ops = {
		.grant = grant, .release = release, .destroy = destroy,
	};
	static const struct tdma_hooks hooks = { .grant = hook };
	static void *window;
	struct tdma_options options = {
		.size = sizeof(options),
		.hooks = mode % 8 == 1 ? &hooks : NULL,
		.reserve = mode % 8 == 2 ? 4 * GRANULE : 0,
	};

	if (!window) {
		window = tdma_window_reserve(GRANULES * GRANULE, 8 * GRANULE, GRANULE);
		assert(!mprotect(window, GRANULES * GRANULE, PROT_READ | PROT_WRITE));
	}
	pool = (struct pool){ .backend = {
		.ops = &ops, .base = (uintptr_t)window, .length = GRANULES * GRANULE,
		.max_align = 8 * GRANULE, .has_window = true,
		.has_idle_bitmap = true, .idle_bitmap = &pool.idle,
	} };
	return tdma_open_backend(&options, &pool.backend);
}

/* Any order of magnitude, and often just beside a round number. */
static size_t next_size(struct input *input)
{
	size_t size = (size_t)next_byte(input) << next_byte(input) % 17;

	return size + (size ? next_byte(input) % 3 - 1L : 0);
}

static void place(struct buffer *buffer, char *at, size_t size, size_t align)
{
	if (!at) {
		assert(errno == ENOMEM || errno == ENOSPC || errno == EDQUOT);
		return;
	}
	assert((uintptr_t)at % max_size(align, TDMA_DEFAULT_ALIGN) == 0);
	assert(tdma_requested_size(at) == size && tdma_allocated_size(at) >= size);
	*buffer = (struct buffer){ at, tdma_allocated_size(at) ?: 1, true, false };
	for (const struct buffer *other = buffers; other < buffers + SLOTS; other++)
		assert(other == buffer || !other->at || at >= other->at + other->size ||
		       other->at >= at + buffer->size);
}

static bool is_done(void *flag)
{
	return *(bool *)flag;
}

static void free_or_fence(struct buffer *buffer, bool fenced)
{
	if (fenced) {
		buffer->fence_done = false;
		assert(!tdma_add_fence(buffer->at, is_done, &buffer->fence_done));
	}
	assert(!tdma_free(buffer->at));
	assert(tdma_free(buffer->at) == -EINVAL);
	buffer->freed = fenced;
	if (!fenced)
		buffer->at = NULL;
}

static void finish_fence(struct tdma_allocator *a, struct buffer *buffer)
{
	*buffer = (struct buffer){ .fence_done = true };
	tdma_synchronize(a, 0);
}

static void step(struct tdma_allocator *a, struct input *input)
{
	unsigned int choice = next_byte(input), detail = next_byte(input);
	struct buffer *buffer = &buffers[choice % SLOTS];
	size_t align = detail % 4 ? 0 : 1UL << detail / 4 % 24;
	size_t size;

	if (choice / SLOTS == 0) {
		other_client_acts(1ULL << detail % GRANULES);
	} else if (choice == SLOTS) {
		assert(!tdma_trim(a));
	} else if (choice == SLOTS + 1) {
		assert(!tdma_set_limit(a, next_size(input)));
	} else if (buffer->freed) {
		finish_fence(a, buffer);
	} else if (!buffer->at) {
		size = next_size(input);
		place(buffer, tdma_alloc_flags(a, size, align, choice / SLOTS & ~TDMA_ALLOC_ZERO),
		      size, align);
	} else if (choice / SLOTS == 2) {
		size = next_size(input);
		place(buffer, tdma_realloc(a, buffer->at, size, align), size, align);
	} else {
		free_or_fence(buffer, choice / SLOTS == 3);
	}
}

static void check(struct tdma_allocator *a)
{
	assert(!tdma_check(a));
	for (const struct buffer *buffer = buffers; buffer < buffers + SLOTS; buffer++) {
		uint64_t mask;

		if (!buffer->at)
			continue;
		mask = mask_of((uintptr_t)buffer->at - pool.backend.base, buffer->size);
		assert((pool.ours & ~pool.idle & mask) == mask);
		assert(buffer->freed || tdma_owns(a, buffer->at));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	unsigned int mode = next_byte(&input);
	struct tdma_allocator *a = open_allocator(mode);

	assert(a);
	while (input.left) {
		step(a, &input);
		check(a);
	}
	for (struct buffer *buffer = buffers; buffer < buffers + SLOTS; buffer++) {
		if (buffer->freed)
			finish_fence(a, buffer);
		else if (buffer->at)
			free_or_fence(buffer, false);
	}
	assert(!tdma_trim(a) && (!pool.ours || mode % 8 == 2));
	tdma_close(a);
	assert(pool.destroyed);
	return 0;
}
