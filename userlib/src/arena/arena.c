// SPDX-License-Identifier: MIT
#include <errno.h>

#include "arena/arena.h"
#include "arena/poison.h"
#include "base/sanitizer.h"

int tdma_arena_init(struct tdma_arena *arena, struct tdma_ledger *ledger,
		    struct tdma_backend_handle *backend, const struct tdma_arena_options *options)
{
	size_t length = backend->has_window ? backend->length : TDMA_MAP_END;

	*arena = (struct tdma_arena){
		.idle_bitmap = backend->idle_bitmap,
		.base = backend->base,
		.slack = options->slack,
		.poisons = options->poisons,
		.ledger = ledger,
		.backend = backend,
		.hooks = options->hooks,
	};
	arena->whole_grants = tdma_arena_has_hooks(arena) || options->has_reserve ||
			      !backend->has_window;
	arena->registry.active = arena->whole_grants && !options->has_reserve;
	arena->registry.large = backend->has_window ? max_size(length / 4, TDMA_BUDGET_BASE / 2) :
						      2 * TDMA_BUDGET_BASE;
	/* Poison in an idle granule could not be checked: reading it might fault. */
	arena->offers_idle = backend->has_idle_bitmap && !arena->whole_grants && !arena->poisons;
	return tdma_heap_init(&arena->heap, backend->base, length, length);
}

void tdma_arena_inherit(struct tdma_arena *arena)
{
	tdma_assert_arena_locked(arena);
	if (arena->backend->ops->close_inherited)
		arena->backend->ops->close_inherited(arena->backend);
	arena->inherited = true;
	arena->offers_idle = false;
	arena->poisons = false;
	arena->hooks = (struct tdma_hooks){};
}

void tdma_arena_detach(struct tdma_arena *arena)
{
	tdma_assert_arena_locked(arena);
	arena->hooks_detached = true;
	/* Without a new grant to be had, any request may pin any grant. */
	if (tdma_arena_has_hooks(arena)) {
		arena->registry.large = SIZE_MAX;
		arena->registry.consolidation_due = false;
		arena->registry.no_consolidation = true;
	}
}

struct tdma_extent *tdma_arena_review_fit(struct tdma_arena *arena, struct tdma_extent *e,
					  size_t size, size_t align)
{
	if (arena->registry.consolidation_due)
		return NULL;
	/* The heap avoids an extent that could grow into a hole, but a grant cannot. */
	if (e->size >= GRANULE) {
		size_t enough = size + align - TDMA_HEAP_UNIT;
		struct tdma_extent *smallest = tdma_heap_next_free(&arena->heap, enough, 0);

		if (smallest && smallest->size < e->size &&
		    !tdma_is_oversize(&arena->registry, smallest, size))
			e = smallest;
	}
	return tdma_is_oversize(&arena->registry, e, size) ? NULL : e;
}

/* For the hard cases: asks for the slack too, as growing does, and returns it if unused. */
static struct tdma_extent *take_padded(struct tdma_arena *arena, size_t size, size_t align,
				       size_t *dirty)
{
	struct tdma_extent *e = tdma_arena_take(arena, size + arena->slack, align, dirty);

	if (e && !tdma_arena_slack_at(arena, e->offset + size) && !tdma_heap_preload(&arena->heap))
		tdma_arena_put(arena, tdma_heap_split(&arena->heap, e, size), *dirty <= size);
	return e;
}

struct tdma_extent *tdma_arena_take_with_slack(struct tdma_arena *arena, size_t size, size_t align,
					       size_t *dirty)
{
	struct tdma_extent *from = tdma_heap_fit_with_slack(&arena->heap, size, align), *e = NULL;

	if (!from || tdma_heap_preload(&arena->heap))
		return NULL;
	if (arena->registry.active)
		from = tdma_arena_review_fit(arena, from, size + arena->slack, align);
	if (from) {
		uintptr_t start = align_up(from->offset, align);

		*dirty = max_size(from->zero_from, start) - start;
		e = tdma_arena_claim(arena, from, start,
				     size + tdma_arena_slack_at(arena, start + size));
	}
	return e ?: take_padded(arena, size, align, dirty);
}

void tdma_arena_put_registered(struct tdma_arena *arena, struct tdma_extent *e, bool zeroed)
{
	/* Use peaks just before a free. The ledger may or may not count @e still. */
	size_t in_use = min_size(tdma_arena_in_use(arena) + e->size, arena->heap.used_bytes);

	arena->registry.peak = max_size(arena->registry.peak, in_use);
	if (in_use > arena->registry.peak / 2)
		arena->registry.put_off_at = 0;
	e = tdma_heap_put(&arena->heap, e, zeroed);
	if (tdma_is_empty_grant(e)) {
		tdma_registry_add_empty(&arena->registry, e);
		if (!arena->keeps_empty)
			arena->registry.on_empty(arena);
	}
	arena->registry.consolidation_due =
		tdma_should_consolidate(&arena->registry, tdma_arena_in_use(arena));
}

void tdma_arena_unmap(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	tdma_assert_arena_locked(arena);
	tdma_mark_accessible(start, size);
	arena->touched_page_arrays -= tdma_map_remove(start, size);
}

void tdma_arena_set_pages(struct tdma_arena *arena, const struct tdma_extent *e, void *data)
{
	tdma_assert_arena_locked(arena);
	for (uintptr_t addr = e->offset; addr < tdma_extent_end(e);) {
		uintptr_t end = min_size(tdma_extent_end(e), align_down(addr, GRANULE) + GRANULE);
		struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
		struct tdma_granule *granule = tdma_map_granule(leaf, addr);
		size_t pages = (end - addr) / TDMA_MAP_PAGE;

		arena->touched_page_arrays += !granule->pages_touched;
		granule->pages_touched = true;
		for (size_t i = 0; i < pages; i++)
			store_release(&leaf->pages[tdma_map_page_index(addr) + i], data);
		addr = end;
	}
}

void tdma_arena_shrink_bookkeeping(struct tdma_arena *arena)
{
	tdma_assert_arena_locked(arena);
	tdma_descriptors_shrink(&arena->heap.descriptors);
}

size_t tdma_arena_bookkeeping(const struct tdma_arena *arena)
{
	return tdma_heap_bookkeeping(&arena->heap) +
	       arena->touched_page_arrays * TDMA_MAP_PAGE_ARRAY_SIZE +
	       arena->heap.owned_bytes / GRANULE * TDMA_MAP_GRANULE_COST;
}

/* The first run of granules in the free extent @e whose idle bits the kernel has cleared. */
static struct tdma_granules find_reclaimed(const struct tdma_arena *arena,
					   const struct tdma_extent *e)
{
	struct tdma_granules run = tdma_granules_within(arena, e, e->offset, e->size);

	run.first = tdma_bitmap_find(arena->idle_bitmap, run.first, run.end, false);
	run.end = tdma_bitmap_find(arena->idle_bitmap, run.first, run.end, true);
	return run;
}

int tdma_arena_drop_reclaimed_in(struct tdma_arena *arena, struct tdma_extent *e)
{
	struct tdma_heap *heap = &arena->heap;

	tdma_assert_arena_locked(arena);
	while (arena->offers_idle && e->kind == TDMA_EXTENT_FREE) {
		struct tdma_granules run = find_reclaimed(arena, e);
		struct tdma_extent *lost;

		if (run.first >= run.end)
			break;
		if (tdma_heap_preload(heap))
			return -ENOMEM;
		lost = tdma_heap_take(heap, e, arena->base + run.first * GRANULE,
				      (run.end - run.first) * GRANULE);
		tdma_arena_unmap(arena, lost->offset, lost->size);
		e = tdma_heap_drop(heap, lost)->next;
	}
	return 0;
}

static int drop_reclaimed_from_size(struct tdma_arena *arena, size_t size)
{
	struct tdma_extent *e;
	size_t offset = 0;
	int err = 0;

	while (!err && (e = tdma_heap_next_free(&arena->heap, size, offset))) {
		size = e->size;
		offset = e->offset + 1;
		err = tdma_arena_drop_reclaimed_in(arena, e);
	}
	return err;
}

int tdma_arena_drop_reclaimed(struct tdma_arena *arena)
{
	tdma_assert_arena_locked(arena);
	return arena->offers_idle ? drop_reclaimed_from_size(arena, GRANULE) : 0;
}

/* No used extent is in the range: it lies in one free extent, or each of those borders a hole. */
int tdma_arena_drop_regranted(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	struct tdma_heap *heap = &arena->heap;
	size_t owned = SIZE_MAX;
	int err = 0;

	tdma_assert_arena_locked(arena);
	while (!err && arena->offers_idle && heap->owned_bytes < owned) {
		const struct tdma_extent *hole = tdma_heap_next_hole(heap, start);

		owned = heap->owned_bytes;
		if (!hole || hole->offset >= start + size)
			return drop_reclaimed_from_size(arena, size);
		if (hole->offset > start)
			err = tdma_arena_drop_reclaimed_in(arena, hole->prev);
		else if (tdma_extent_end(hole) < start + size)
			err = tdma_arena_drop_reclaimed_in(arena, hole->next);
	}
	return err;
}

void tdma_arena_poison(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	if (arena->poisons)
		tdma_poison(start, size);
}

void tdma_arena_check_poison(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	const void *found = arena->poisons ? tdma_find_unpoisoned(start, size) : NULL;

	if (found)
		tdma_note_damage(arena->ledger, "the memory at %p was written after its free",
				 found);
}
