// SPDX-License-Identifier: MIT
/* The health check. It runs with the caches stopped, so each block is in a slab or a buffer. */
#include <errno.h>

#include "arena/poison.h"
#include "base/error.h"
#include "small/cache.h"

static bool slab_is_sound(struct tdma_slab *slab, const struct tdma_extent *e)
{
	uint64_t unused = 0;

	if (slab->guard != tdma_slab_guard(slab) || slab->extent != e || slab->start != e->offset ||
	    (slab->free && *slab->link != slab))
		return false;
	for (uintptr_t addr = e->offset; addr < tdma_extent_end(e); addr += TDMA_MAP_PAGE)
		if (tdma_map_slab(tdma_map_own_leaf(addr), addr) != slab)
			return false;
	for (size_t i = 0; i < slab->nr_blocks; i++) {
		size_t state = load_relaxed(&slab->states[i]);

		if (state == TDMA_BLOCK_UNUSED)
			unused |= bit64(i);
		else if (state == TDMA_BLOCK_NOTED ? !slab->notes || !slab->notes[i] :
						     state - 1 > tdma_class_sizes[slab->class])
			return false;
	}
	return unused == slab->free && unused != tdma_slab_all(slab);
}

static bool large_is_sound(const struct tdma_extent *e)
{
	return e->guard == tdma_extent_guard(e) &&
	       tdma_map_large(tdma_map_own_leaf(e->offset), e->offset) == e;
}

static bool heap_is_sound(struct tdma_arena *arena, const struct tdma_heap *heap)
{
	const char *fault = tdma_heap_check(heap);

	if (fault) {
		tdma_note_damage(arena->allocator, "the bookkeeping was overwritten: %s", fault);
		return false;
	}
	tdma_for_each_extent(e, heap) {
		if (e->kind != TDMA_EXTENT_USED || e->is_zone ||
		    (e->slab ? slab_is_sound(e->slab, e) : large_is_sound(e)))
			continue;
		tdma_note_damage(arena->allocator,
				 "the bookkeeping of the buffer at %p was overwritten",
				 (void *)e->offset);
		return false;
	}
	return true;
}

static void check_poison(struct tdma_arena *arena, const struct tdma_heap *heap)
{
	tdma_for_each_extent(e, heap) {
		if (e->kind == TDMA_EXTENT_FREE)
			tdma_debug_check_free(arena, e->offset, e->size);
		if (e->kind != TDMA_EXTENT_USED || e->is_zone || !e->slab)
			continue;
		for (uint64_t left = e->slab->free; left; left &= left - 1)
			tdma_debug_check_free(arena, tdma_slab_block(e->slab, lowest_bit(left)),
					      tdma_class_sizes[e->slab->class]);
	}
}

struct totals {
	size_t live, fenced;
};

static void check_buffer(struct tdma_buffer *buffer, void *context)
{
	struct totals *totals = context;

	*(tdma_buffer_is_live(buffer) ? &totals->live : &totals->fenced) +=
		tdma_buffer_allocated(buffer);
	tdma_debug_check_red_zone(buffer);
}

static void look_for_damage(struct tdma_allocator *a)
{
	struct totals totals = {};

	tdma_caches_stop(a);
	tdma_for_each_arena(arena, &a->state) {
		if (!heap_is_sound(arena, &arena->heap) ||
		    !heap_is_sound(arena, &arena->zones.heap))
			return;
		if (tdma_debugs(arena)) {
			check_poison(arena, &arena->heap);
			check_poison(arena, &arena->zones.heap);
		}
	}
	tdma_buffers_visit(a, check_buffer, &totals);
	if (totals.live != a->state.taken || totals.fenced != a->state.fenced)
		tdma_note_damage(a, "the bookkeeping was overwritten: the buffers do not add up");
}

int tdma_check(struct tdma_allocator *a)
{
	int err = 0;

	if (!a)
		return -EINVAL;
	tdma_lock(&a->lock);
	if (!a->state.damage[0])
		look_for_damage(a);
	if (a->state.damage[0])
		err = tdma_fail(EUCLEAN, "%s", a->state.damage);
	else if (a->detached)
		err = tdma_fail(ENODEV, "the allocator's hooks and fences are detached");
	tdma_unlock(&a->lock);
	return err;
}
