// SPDX-License-Identifier: MIT
/* Resizing a buffer, in place if possible. */
#include <errno.h>
#include <string.h>

#include "arena/grow.h"
#include "base/error.h"
#include "core/request.h"
#include "core/trace.h"

static bool try_resize_extent(const struct tdma_buffer *buffer, size_t size)
{
	bool exclusive = tdma_buffer_is_exclusive(buffer);
	struct tdma_arena *arena = &buffer->store->arena;
	size_t span = tdma_large_span(size, exclusive);
	struct tdma_extent *e = buffer->extent;

	if (span == e->size || exclusive)
		return span == e->size;
	if (span > e->size)
		return tdma_within_limit(arena->ledger, span - e->size) &&
		       tdma_arena_try_extend(arena, e, span - e->size);
	/* A fenced buffer keeps its tail, to which a device may yet write. */
	if (!tdma_buffer_is_fenced(buffer) && !tdma_heap_preload(&arena->heap))
		tdma_arena_put(arena, tdma_heap_split(&arena->heap, e, span), false);
	return true;
}

/* In debug mode a buffer always moves, which exposes stale pointers to it. */
static bool try_resize(struct tdma_allocator *a, const struct tdma_buffer *buffer, size_t size,
		       size_t align)
{
	if (size > TDMA_SIZE_MAX || (align && buffer->start % align) ||
	    buffer->store->arena.inherited || a->state.config.debug)
		return false;
	if (buffer->slab)
		return size <= buffer->span;
	/* Cached blocks count against the limit, but should not force a move. */
	if (size > buffer->span &&
	    !tdma_within_limit(&a->ledger, tdma_large_span(size, false) - buffer->span))
		tdma_caches_stop(&a->caches);
	return try_resize_extent(buffer, size);
}

/* A resize in place is traced as a free and an allocation. */
static void set_size_and_unlock(struct tdma_allocator *a, struct tdma_buffer *buffer, size_t size)
{
	struct tdma_event before, after;
	bool report = a->state.instrumented && tdma_trace_event(buffer, true, &before);

	tdma_buffer_set_size(buffer, size);
	if (a->state.instrumented)
		tdma_trace_event(buffer, false, &after);
	tdma_caches_flush_excess(&a->caches);
	tdma_allocator_unlock(a);
	if (report) {
		tdma_report_event(a, &before);
		tdma_report_event(a, &after);
	}
}

void *tdma_realloc(struct tdma_allocator *a, void *ptr, size_t size, size_t align)
{
	struct tdma_allocator *owner;
	struct tdma_buffer buffer;
	unsigned int flags;
	size_t kept;
	void *moved;

	if (!ptr)
		return tdma_alloc(a, size, align);
	if (tdma_check_arguments(a, align, 0))
		return NULL;
	owner = tdma_buffer_lock(ptr, &buffer);
	if (!owner) {
		tdma_fail(EINVAL, "%p is not the start of a live buffer", ptr);
		return NULL;
	}
	if (try_resize(owner, &buffer, size, align)) {
		set_size_and_unlock(owner, &buffer, size);
		return ptr;
	}
	flags = tdma_buffer_is_exclusive(&buffer) ? TDMA_ALLOC_EXCLUSIVE : 0;
	kept = min_size(size, tdma_buffer_allocated(&buffer));
	tdma_allocator_unlock(owner);

	moved = tdma_alloc_flags(a, size, align, flags);
	if (moved) {
		tdma_mark_accessible(buffer.start, kept);
		memcpy(moved, ptr, kept);
		tdma_free(ptr);
	}
	return moved;
}
