// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "arena.h"

#define USUAL_SLAB_SIZE	((size_t)64 << 10)
/* This makes the largest slab 128 KiB, up to which tdma_slab_divide() is exact. */
#define FEWEST_BLOCKS	4
#define NURSERY_SHARE	64
#define LARGEST_NURSERY	(GRANULE / 2)
#define NOTES_SIZE	(TDMA_SLAB_BLOCKS * sizeof(struct tdma_note *))

uint8_t tdma_class_by_units[TDMA_SMALL_MAX / TDMA_DEFAULT_ALIGN + 1];
uint32_t tdma_class_sizes[TDMA_CLASSES];

void tdma_slab_init(void)
{
	size_t size = TDMA_DEFAULT_ALIGN, units = 0;

	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		tdma_class_sizes[class] = size;
		while (units <= size / TDMA_DEFAULT_ALIGN)
			tdma_class_by_units[units++] = class;
		size += max_size(TDMA_DEFAULT_ALIGN, (size_t)1 << (highest_bit(size) - 2));
	}
}

static size_t usual_size(size_t class)
{
	size_t size = tdma_class_sizes[class];
	size_t blocks = USUAL_SLAB_SIZE >> (highest_bit(size - 1) + 1);

	return size * min_size(max_size(blocks, FEWEST_BLOCKS), TDMA_SLAB_BLOCKS);
}

static void link_partial(struct tdma_arena *arena, struct tdma_slab *slab)
{
	slab->link = &arena->slabs.partial[slab->lane][slab->class];
	slab->next = *slab->link;
	if (slab->next)
		slab->next->link = &slab->next;
	*slab->link = slab;
}

/* Points the pages of @e at @slab, which is NULL when it goes. */
static void map_slab(struct tdma_arena *arena, const struct tdma_extent *e, struct tdma_slab *slab)
{
	for (uintptr_t addr = e->offset; addr < tdma_extent_end(e);) {
		uintptr_t end = min_size(tdma_extent_end(e), align_down(addr, GRANULE) + GRANULE);
		struct tdma_map_leaf *leaf = tdma_map_own_leaf(addr);
		struct tdma_granule *granule = tdma_map_granule(leaf, addr);
		size_t pages = (end - addr) / TDMA_MAP_PAGE;

		if (slab)
			arena->slab_granules += !granule->nr_slabs++;
		else
			arena->slab_granules -= !--granule->nr_slabs;
		arena->slab_maps += !granule->has_had_slabs;
		granule->has_had_slabs = true;
		for (size_t i = 0; i < pages; i++)
			store_release(&leaf->slabs[tdma_map_page_index(addr) + i], slab);
		addr = end;
	}
}

bool tdma_slab_prepare(struct tdma_arena *arena)
{
	struct tdma_slab *slab;

	if (!tdma_heap_prepare(&arena->heap))
		return false;
	if (likely(arena->slabs.spares))
		return true;
	slab = aligned_alloc(CACHE_LINE, sizeof(*slab));
	if (!slab)
		return false;
	arena->slabs.spares = memset(slab, 0, sizeof(*slab));
	arena->allocator->state.bookkeeping += sizeof(*slab);
	return true;
}

static struct tdma_extent *take_anywhere(struct tdma_arena *arena, size_t size)
{
	size_t dirty;

	return tdma_arena_take(arena, size, TDMA_MAP_PAGE, &dirty);
}

size_t tdma_slab_room(const struct tdma_arena *arena, size_t class)
{
	size_t share = align_down(arena->heap.owned_bytes / NURSERY_SHARE, TDMA_MAP_PAGE);

	return max_size(usual_size(class), min_size(share, LARGEST_NURSERY));
}

void tdma_slab_drop_nursery(struct tdma_arena *arena)
{
	if (arena->slabs.nursery)
		tdma_arena_put(arena, arena->slabs.nursery, false);
	arena->slabs.nursery = NULL;
}

static bool is_slab(const struct tdma_extent *e)
{
	return e->kind == TDMA_EXTENT_USED && e->slab;
}

/* Slabs keep together, since one that outlives its large neighbours parts their space. */
static struct tdma_extent *take_near_slabs(struct tdma_arena *arena, size_t class)
{
	struct tdma_extent *e, **nursery = &arena->slabs.nursery;
	size_t size = usual_size(class);

	e = tdma_heap_fit(&arena->heap, size, TDMA_MAP_PAGE);
	if (e && e->size < GRANULE && is_slab(e->prev))
		return tdma_heap_take(&arena->heap, e, e->offset, size);
	if (!*nursery || (*nursery)->size < size) {
		tdma_slab_drop_nursery(arena);
		*nursery = take_anywhere(arena, tdma_slab_room(arena, class));
	}
	e = *nursery;
	if (!e || !tdma_heap_prepare(&arena->heap)) {
		tdma_slab_drop_nursery(arena);
		return NULL;
	}
	*nursery = e->size > size ? tdma_heap_split(&arena->heap, e, size) : NULL;
	if (*nursery)
		(*nursery)->slab = NULL;
	return e;
}

/* After tdma_slab_prepare(). @e may be NULL, and then so is the result. */
static struct tdma_slab *create(struct tdma_arena *arena, size_t lane, size_t class,
				struct tdma_extent *e)
{
	uint32_t block_size = tdma_class_sizes[class];
	struct tdma_slab *slab = arena->slabs.spares;

	if (!e)
		return NULL;
	arena->slabs.spares = slab->next;

	e->slab = slab;
	slab->extent = e;
	slab->start = e->offset;
	slab->reciprocal = tdma_slab_reciprocal(block_size);
	slab->class = class;
	slab->lane = lane;
	slab->nr_blocks = (uint32_t)e->size / block_size;
	slab->guard = tdma_slab_guard(slab);
	slab->free = tdma_slab_all(slab);
	link_partial(arena, slab);
	map_slab(arena, e, slab);
	return slab;
}

static void destroy(struct tdma_arena *arena, struct tdma_slab *slab)
{
	map_slab(arena, slab->extent, NULL);
	tdma_arena_put(arena, slab->extent, false);
	if (!arena->slab_granules)
		tdma_slab_drop_nursery(arena);
	slab->next = arena->slabs.spares;
	arena->slabs.spares = slab;
}

struct tdma_slab *tdma_slab_find(struct tdma_arena *arena, size_t lane, size_t class)
{
	struct tdma_slab *slab = arena->slabs.partial[lane][class];

	if (slab || !tdma_slab_prepare(arena))
		return slab;
	return create(arena, lane, class, take_near_slabs(arena, class));
}

struct tdma_slab *tdma_slab_scrounge(struct tdma_arena *arena, size_t lane, size_t class)
{
	for (size_t other = 0; other < TDMA_LANES; other++)
		if (arena->slabs.partial[other][class])
			return arena->slabs.partial[other][class];
	if (!tdma_slab_prepare(arena))
		return NULL;
	tdma_slab_drop_nursery(arena);
	return create(arena, lane, class,
		      take_anywhere(arena, usual_size(class)) ?:
		      take_anywhere(arena, align_up(tdma_class_sizes[class], TDMA_MAP_PAGE)));
}

void tdma_slab_give_rarely(struct tdma_arena *arena, struct tdma_slab *slab, uint64_t blocks)
{
	if (!slab->free)
		link_partial(arena, slab);
	slab->free |= blocks;
	if (slab->free == tdma_slab_all(slab)) {
		tdma_slab_unlink(slab);
		destroy(arena, slab);
	}
}

bool tdma_slab_have_notes(struct tdma_arena *arena, struct tdma_slab *slab)
{
	if (!slab->notes) {
		slab->notes = calloc(1, NOTES_SIZE);
		arena->allocator->state.bookkeeping += slab->notes ? NOTES_SIZE : 0;
	}
	return slab->notes;
}

void tdma_slab_drop_spares(struct tdma_arena *arena)
{
	while (arena->slabs.spares) {
		struct tdma_slab *slab = arena->slabs.spares;

		arena->slabs.spares = slab->next;
		arena->allocator->state.bookkeeping -= sizeof(*slab);
		if (slab->notes)
			arena->allocator->state.bookkeeping -= NOTES_SIZE;
		free(slab->notes);
		free(slab);
	}
}
