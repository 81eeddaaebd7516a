// SPDX-License-Identifier: MIT
/* tdma_check(). It stops the thread caches first, so each block is either free or a buffer. */
#include <errno.h>

#include "base/error.h"
#include "core/buffer.h"
#include "heap/check.h"

static bool large_is_valid(const struct tdma_extent *e)
{
	return e->checksum == tdma_large_checksum(e) &&
	       tdma_map_large(tdma_map_leaf_of(e->offset), e->offset) == e;
}

/* Returns whether the heap is intact, and notes the damage if not. */
static bool check_heap(struct tdma_ledger *ledger, const struct tdma_heap *heap)
{
	const char *fault = tdma_heap_check(heap);

	if (fault) {
		tdma_note_damage(ledger, "the bookkeeping was overwritten: %s", fault);
		return false;
	}
	tdma_for_each_extent(e, heap) {
		if (e->kind != TDMA_EXTENT_USED ||
		    (tdma_is_slab(e) ? tdma_slab_is_valid(e) : large_is_valid(e)))
			continue;
		tdma_note_damage(ledger, "the bookkeeping of the buffer at %p was overwritten",
				 (void *)e->offset);
		return false;
	}
	return true;
}

static void check_free_blocks(struct tdma_arena *arena, const struct tdma_slab *slab)
{
	for (uint64_t left = slab->free; left; left &= left - 1)
		tdma_arena_check_poison(arena, tdma_slab_block(slab, lowest_bit(left)),
					tdma_class_sizes[slab->class]);
}

static void check_poison(struct tdma_arena *arena)
{
	tdma_for_each_extent(e, &arena->heap) {
		if (e->kind == TDMA_EXTENT_FREE)
			tdma_arena_check_poison(arena, e->offset, e->size);
		else if (tdma_is_slab(e))
			check_free_blocks(arena, e->data);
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
	tdma_buffer_check_red_zone(buffer);
}

static void look_for_damage(struct tdma_allocator *a)
{
	struct totals totals = {};

	tdma_caches_stop(&a->caches);
	tdma_for_each_store(store, a) {
		if (!check_heap(&a->ledger, &store->arena.heap))
			return;
		if (store->arena.poisons)
			check_poison(&store->arena);
	}
	tdma_buffers_visit(a, check_buffer, &totals);
	if (totals.live != a->ledger.allocated_bytes || totals.fenced != a->ledger.fenced_bytes)
		tdma_note_damage(&a->ledger,
				 "the bookkeeping was overwritten: the buffers do not add up");
}

int tdma_check(struct tdma_allocator *a)
{
	int err = 0;

	if (!a)
		return tdma_fail_null("the allocator");
	tdma_allocator_lock(a);
	if (!a->ledger.damage[0])
		look_for_damage(a);
	if (a->ledger.damage[0])
		err = tdma_fail(EUCLEAN, "%s", a->ledger.damage);
	else if (a->detached)
		err = tdma_fail(ENODEV, "the allocator's hooks and fences are detached");
	tdma_allocator_unlock(a);
	return err;
}
