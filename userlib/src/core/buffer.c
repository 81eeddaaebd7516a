// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "arena/poison.h"
#include "base/sanitizer.h"
#include "core/buffer.h"

struct tdma_buffer tdma_large_view(struct tdma_arena *arena, struct tdma_extent *e)
{
	return (struct tdma_buffer){
		.arena = arena,
		.extent = e,
		.start = e->offset,
		.span = e->size,
		.requested = e->requested,
		.note = e->note,
	};
}

/* The state is read once, as a running cache may change it. */
static bool view_block(struct tdma_arena *arena, struct tdma_slab *slab, size_t index,
		       struct tdma_buffer *buffer)
{
	size_t state = load_relaxed(&slab->states[index]);
	struct tdma_note *note = state == TDMA_BLOCK_NOTED ? slab->notes[index] : NULL;

	*buffer = (struct tdma_buffer){
		.arena = arena,
		.slab = slab,
		.index = index,
		.start = tdma_slab_block(slab, index),
		.span = tdma_class_sizes[slab->class],
		.requested = note ? note->requested : state - 1,
		.note = note,
	};
	return state != TDMA_BLOCK_UNUSED;
}

struct tdma_buffer tdma_small_view(struct tdma_arena *arena, struct tdma_slab *slab, size_t index)
{
	struct tdma_buffer buffer;

	view_block(arena, slab, index, &buffer);
	return buffer;
}

static bool guard_broken(struct tdma_arena *arena, uintptr_t addr)
{
	tdma_note_damage(arena->allocator, "the bookkeeping of the buffer at %p was overwritten",
			 (void *)addr);
	return false;
}

bool tdma_buffer_find(uintptr_t addr, struct tdma_buffer *buffer)
{
	struct tdma_map_leaf *leaf = tdma_map_own_leaf(addr);
	struct tdma_arena *arena = tdma_map_arena(leaf, addr);
	struct tdma_slab *slab = tdma_map_slab(leaf, addr);
	struct tdma_extent *e;

	if (slab) {
		if (slab->guard != tdma_slab_guard(slab))
			return guard_broken(arena, addr);
		return view_block(arena, slab, tdma_slab_divide(slab, addr) >> 32, buffer);
	}
	e = tdma_map_large(leaf, addr);
	if (!e || e->offset > addr)
		e = tdma_map_large_before(arena, addr);
	if (!e)
		return false;
	if (e->guard != tdma_extent_guard(e))
		return guard_broken(arena, addr);
	*buffer = tdma_large_view(arena, e);
	return addr < tdma_extent_end(e);
}

struct tdma_allocator *tdma_buffer_lock_around(const void *ptr, struct tdma_buffer *buffer)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_allocator *a = tdma_lock_owner(addr);

	if (!a)
		return NULL;
	if (tdma_buffer_find(addr, buffer) && tdma_buffer_is_live(buffer) &&
	    (addr == buffer->start || addr - buffer->start < tdma_buffer_allocated(buffer)))
		return a;
	tdma_unlock(&a->lock);
	return NULL;
}

struct tdma_allocator *tdma_buffer_lock(const void *start, struct tdma_buffer *buffer)
{
	struct tdma_allocator *a = tdma_buffer_lock_around(start, buffer);

	if (!a || buffer->start == (uintptr_t)start)
		return a;
	tdma_unlock(&a->lock);
	return NULL;
}

static void visit_heap(struct tdma_arena *arena, const struct tdma_heap *heap,
		       void (*visit)(struct tdma_buffer *buffer, void *context), void *context)
{
	struct tdma_buffer buffer;

	tdma_for_each_extent(e, heap) {
		if (e->kind != TDMA_EXTENT_USED || e->is_zone)
			continue;
		if (!e->slab) {
			buffer = tdma_large_view(arena, e);
			visit(&buffer, context);
		}
		for (size_t i = 0; e->slab && i < e->slab->nr_blocks; i++)
			if (view_block(arena, e->slab, i, &buffer))
				visit(&buffer, context);
	}
}

void tdma_buffers_visit(struct tdma_allocator *a,
			void (*visit)(struct tdma_buffer *buffer, void *context), void *context)
{
	tdma_for_each_arena(arena, &a->state) {
		visit_heap(arena, &arena->heap, visit, context);
		visit_heap(arena, &arena->zones.heap, visit, context);
	}
}

struct tdma_note *tdma_buffer_note(struct tdma_buffer *buffer)
{
	struct tdma_note *note = buffer->note;

	if (note || (buffer->slab && !tdma_slab_have_notes(buffer->arena, buffer->slab)))
		return note;
	note = malloc(sizeof(*note));
	if (!note)
		return NULL;
	*note = (struct tdma_note){ .start = buffer->start, .requested = buffer->requested };
	buffer->arena->allocator->state.bookkeeping += sizeof(*note);
	buffer->note = note;
	if (buffer->slab) {
		buffer->slab->notes[buffer->index] = note;
		store_relaxed(&buffer->slab->states[buffer->index], TDMA_BLOCK_NOTED);
	} else {
		buffer->extent->note = note;
	}
	return note;
}

uint64_t tdma_buffer_identify(struct tdma_buffer *buffer)
{
	static _Atomic uint64_t last_id;
	struct tdma_note *note = tdma_buffer_note(buffer);

	if (note && !note->id)
		note->id = ++last_id;
	return note ? note->id : 0;
}

void tdma_buffer_set_requested(struct tdma_buffer *buffer, size_t requested)
{
	struct tdma_extent *e = buffer->extent;

	buffer->requested = requested;
	if (buffer->note)
		buffer->note->requested = requested;
	if (e) {
		buffer->span = e->size;
		e->requested = requested;
		e->guard = tdma_extent_guard(e);
	} else if (!buffer->note) {
		store_relaxed(&buffer->slab->states[buffer->index], requested + 1);
	}
}

void tdma_buffer_recycle(struct tdma_buffer *buffer)
{
	struct tdma_arena *arena = buffer->arena;
	struct tdma_extent *e = buffer->extent;
	bool release = e && e->exclusive && !arena->reserve;

	tdma_debug_check_red_zone(buffer);
	if (!release)
		tdma_debug_poison(arena, buffer->start, buffer->span);
	tdma_track_hide(buffer->start, buffer->span);
	if (buffer->note) {
		arena->allocator->state.bookkeeping -= sizeof(*buffer->note);
		free(buffer->note);
	}
	if (!e) {
		store_relaxed(&buffer->slab->states[buffer->index], TDMA_BLOCK_UNUSED);
		tdma_slab_give(arena, buffer->slab, buffer->index);
		return;
	}
	tdma_map_remove_large(buffer->start);
	if (release)
		tdma_arena_release(arena, e);
	else
		tdma_arena_put(arena, e, false);
}
