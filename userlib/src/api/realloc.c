// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "core/report.h"
#include "core/slow_path.h"
#include "small/cache.h"

static bool resize_extent(struct tdma_state *state, const struct tdma_buffer *buffer, size_t size)
{
	struct tdma_extent *e = buffer->extent;
	struct tdma_arena *arena = buffer->arena;
	size_t span = tdma_large_span(size, e->exclusive);

	if (span == e->size || e->exclusive)
		return span == e->size;
	if (span > e->size)
		return tdma_within_limit(state, span - e->size) &&
		       tdma_arena_lengthen(arena, e, span - e->size);
	/* A device may yet write to the tail of a fenced buffer. */
	if (!(buffer->note && buffer->note->nr_fences) && tdma_heap_prepare(&arena->heap))
		tdma_arena_put(arena, tdma_heap_split(&arena->heap, e, span), false);
	return true;
}

/* In debug mode a buffer always moves, which shows up stale pointers. */
static bool resize(struct tdma_allocator *a, const struct tdma_buffer *buffer, size_t size,
		   size_t align)
{
	if (size > TDMA_SIZE_MAX || (align && buffer->start % align) || buffer->arena->inherited ||
	    a->state.config.debug)
		return false;
	if (buffer->slab)
		return size <= buffer->span;
	/* The limit counts cached blocks, which must not be what forces a move. */
	if (size > buffer->span &&
	    !tdma_within_limit(&a->state, tdma_large_span(size, false) - buffer->span))
		tdma_caches_stop(a);
	return resize_extent(&a->state, buffer, size);
}

/* Does the bookkeeping for a buffer that was resized in place, and unlocks. */
static void finish_resize(struct tdma_allocator *a, struct tdma_buffer *buffer, size_t size)
{
	struct tdma_event before, after;
	bool report = a->state.watched && tdma_witness(buffer, true, &before);

	a->state.taken -= buffer->span;
	tdma_track_hide(buffer->start, buffer->span);
	tdma_buffer_set_requested(buffer, size);
	tdma_track_show(buffer->start, size);
	tdma_count_allocation(&a->state, buffer->span);
	if (a->state.watched)
		tdma_witness(buffer, false, &after);
	tdma_caches_review(a);
	tdma_unlock(&a->lock);
	if (report) {
		tdma_report(a, &before);
		tdma_report(a, &after);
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
	if (resize(owner, &buffer, size, align)) {
		finish_resize(owner, &buffer, size);
		return ptr;
	}
	flags = buffer.extent && buffer.extent->exclusive ? TDMA_ALLOC_EXCLUSIVE : 0;
	kept = min_size(size, tdma_buffer_allocated(&buffer));
	tdma_unlock(&owner->lock);

	moved = tdma_alloc_flags(a, size, align, flags);
	if (moved) {
		tdma_track_show(buffer.start, kept);
		memcpy(moved, ptr, kept);
		tdma_free(ptr);
	}
	return moved;
}
