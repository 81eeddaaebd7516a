// SPDX-License-Identifier: MIT
/* Resizing a buffer: in place, or by sliding it down, or else by copying it to a new one. */
#include <errno.h>
#include <string.h>

#include "arena/grow.h"
#include "base/error.h"
#include "core/request.h"
#include "core/trace.h"

static void shrink(struct tdma_arena *arena, struct tdma_extent *e, size_t span)
{
	if (span < e->size && !tdma_heap_preload(&arena->heap))
		tdma_arena_put(arena, tdma_heap_split(&arena->heap, e, span), false);
}

/* Moves the buffer down by @distance. The old and the new range overlap, so it keeps the lock. */
static bool slide_by(struct tdma_buffer *buffer, size_t distance, size_t span, unsigned int flags)
{
	struct tdma_arena *arena = &buffer->store->arena;
	size_t have = distance + buffer->span;
	struct tdma_extent *e;

	span += tdma_arena_slack_at(arena, buffer->start - distance + span);
	e = tdma_arena_try_extend(arena, buffer->extent, distance, span - min_size(span, have),
				  flags);
	if (!e)
		return false;
	tdma_map_remove_large(buffer->start);
	tdma_heap_join(&arena->heap, e);
	tdma_mark_accessible(e->offset, have);
	memmove((void *)e->offset, (void *)buffer->start, buffer->span);
	tdma_mark_inaccessible(e->offset, e->size);
	shrink(arena, e, span);
	tdma_large_init(e, buffer->requested, false);
	e->data = buffer->extra;
	if (buffer->extra)
		buffer->extra->start = e->offset;
	buffer->extent = e;
	buffer->start = e->offset;
	return true;
}

/* It first tries to leave room behind, so that growing in small steps seldom moves it. */
static bool try_slide(struct tdma_buffer *buffer, size_t span, size_t align, unsigned int flags)
{
	const struct tdma_arena *arena = &buffer->store->arena;
	const struct tdma_extent *e = buffer->extent;
	size_t more = span + arena->slack - e->size, start = e->offset;
	size_t own_before = e->prev->kind == TDMA_EXTENT_FREE ? e->prev->size : 0;
	size_t own_behind = e->next->kind == TDMA_EXTENT_FREE ? e->next->size : 0;
	size_t behind = tdma_arena_room_behind(arena, e, more);
	size_t needed = more - min_size(behind, own_behind);
	size_t most = tdma_arena_room_before(arena, e, own_before >= needed ? own_before :
						       needed + span / 8 + align);
	size_t far = start - min_size(align_up(start - most, align), start);
	size_t near = start - align_down(start - min_size(needed, far), align);

	if (!far || far + behind < more)
		return false;
	/* With that much room an ordinary move needs no more memory, and copies unlocked. */
	if (far >= span && own_before >= far && tdma_within_limit(arena->ledger, span))
		return false;
	return slide_by(buffer, far, span, flags) ||
	       (near && near < far && slide_by(buffer, near, span, flags));
}

static bool try_grow(struct tdma_buffer *buffer, size_t span, size_t align, bool may_slide,
		     unsigned int flags)
{
	struct tdma_arena *arena = &buffer->store->arena;
	size_t more = span + tdma_arena_slack_at(arena, buffer->start + span) - buffer->span;

	if (tdma_arena_room_behind(arena, buffer->extent, more) == more &&
	    tdma_arena_try_extend(arena, buffer->extent, 0, more, flags))
		return true;
	return may_slide && try_slide(buffer, span, max_size(align, TDMA_HEAP_UNIT), flags);
}

/* Whether a copy fits in free memory. If not, idle and quarantined granules could help. */
static bool copy_would_fit(struct tdma_arena *arena, size_t span)
{
	return tdma_within_limit(arena->ledger, span) &&
	       (tdma_heap_largest_free(&arena->heap) >= span ||
		tdma_backend_usage(arena->backend).largest_free >= span);
}

static bool try_resize_extent(struct tdma_buffer *buffer, size_t size, size_t align, bool may_move)
{
	bool exclusive = tdma_buffer_is_exclusive(buffer), fenced = tdma_buffer_is_fenced(buffer);
	struct tdma_arena *arena = &buffer->store->arena;
	size_t span = tdma_large_span(tdma_round_for_align(size, align), false);
	size_t in_place = span + tdma_arena_slack_at(arena, buffer->start + span);

	if (exclusive)
		return tdma_large_span(size + arena->slack, true) == buffer->span;
	/* A device may yet write to a fenced buffer, so it keeps its tail and does not slide. */
	if (in_place <= buffer->span) {
		if (!fenced)
			shrink(arena, buffer->extent, in_place);
		return true;
	}
	if (!tdma_within_limit(arena->ledger, span - tdma_buffer_allocated(buffer)))
		return false;
	if (try_grow(buffer, span, align, may_move && !fenced, TDMA_GRANT_FREE_ONLY))
		return true;
	return !arena->whole_grants && !copy_would_fit(arena, span + arena->slack) &&
	       try_grow(buffer, span, align, may_move && !fenced, TDMA_GRANT_QUIET);
}

/* In debug mode a buffer always moves, which exposes stale pointers to it. */
static bool try_resize(struct tdma_buffer *buffer, size_t size, size_t align, bool may_move)
{
	struct tdma_allocator *a = buffer->allocator;

	if (size > TDMA_SIZE_MAX || (align && buffer->start % align) || buffer->import ||
	    buffer->store->arena.inherited || a->state.config.debug)
		return false;
	if (buffer->slab)
		return size <= buffer->span;
	/* Cached blocks count against the limit, but should not force a move. */
	if (size > buffer->span &&
	    !tdma_within_limit(&a->ledger, size - buffer->span + TDMA_MAP_PAGE + TDMA_SLACK))
		tdma_caches_stop(&a->caches);
	return try_resize_extent(buffer, size, align, may_move);
}

/* A resize with no second buffer is traced as a free of @old and an allocation. */
static void set_size_and_unlock(struct tdma_allocator *a, struct tdma_buffer *buffer, void *old,
				size_t size)
{
	struct tdma_event before, after;
	bool report = a->state.instrumented && tdma_trace_event(buffer, true, &before);

	before.ptr = old;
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
	if (!owner)
		return tdma_null_with_errno(tdma_fail_not_a_buffer(ptr));
	if (try_resize(&buffer, size, align, owner == a)) {
		set_size_and_unlock(owner, &buffer, ptr, size);
		return (void *)buffer.start;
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
