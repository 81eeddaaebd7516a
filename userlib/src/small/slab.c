// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "arena/arena.h"
#include "base/error.h"

#define USUAL_SLAB_SIZE	((size_t)64 << 10)
/* This makes the largest slab 128 KiB, up to which tdma_slab_divide() is exact. */
#define FEWEST_BLOCKS	4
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

static bool add_spare(struct tdma_arena *arena)
{
	struct tdma_slab *slab = aligned_alloc(CACHE_LINE, sizeof(*slab));

	if (!slab)
		return false;
	memset(slab, 0, sizeof(*slab));
	slab->next = arena->slabs.spares;
	arena->slabs.spares = slab;
	arena->slabs.count++;
	arena->allocator->state.bookkeeping += sizeof(*slab);
	return true;
}

/* Whether there is a spare. They grow by a quarter, as the heap's do. */
static bool prepare(struct tdma_arena *arena)
{
	struct tdma_slabs *slabs = &arena->slabs;
	size_t goal = slabs->count + slabs->count / 4;

	if (likely(slabs->spares))
		return true;
	while (add_spare(arena) && slabs->count < goal)
		continue;
	return slabs->spares;
}

static struct tdma_extent *take_anywhere(struct tdma_arena *arena, size_t size)
{
	size_t dirty;

	return tdma_arena_take(arena, size, TDMA_MAP_PAGE, &dirty);
}

static struct tdma_extent *take_usual(struct tdma_arena *arena, size_t class)
{
	return (arena->zones.enabled ? tdma_zone_take : take_anywhere)(arena, usual_size(class));
}

int tdma_slab_grow(struct tdma_arena *arena, size_t class, unsigned int flags)
{
	if (!prepare(arena) || !tdma_heap_prepare(&arena->zones.heap))
		return tdma_fail_bookkeeping();
	if (arena->zones.enabled)
		return tdma_arena_grow(arena, GRANULE, GRANULE, flags);
	return tdma_arena_grow(arena, usual_size(class), TDMA_MAP_PAGE, flags);
}

/* After prepare(). @e may be NULL, and then so is the result. */
static struct tdma_slab *create(struct tdma_arena *arena, size_t lane, size_t class,
				struct tdma_extent *e)
{
	uint32_t block_size = tdma_class_sizes[class];
	struct tdma_slab *slab = arena->slabs.spares;

	if (!e)
		return NULL;
	arena->slabs.spares = slab->next;

	e->slab = slab;
	e->is_zone = false;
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
	tdma_zone_put(arena, slab->extent);
	slab->next = arena->slabs.spares;
	arena->slabs.spares = slab;
}

struct tdma_slab *tdma_slab_find(struct tdma_arena *arena, size_t lane, size_t class)
{
	struct tdma_slab *slab = arena->slabs.partial[lane][class];

	if (slab || !prepare(arena))
		return slab;
	return create(arena, lane, class, take_usual(arena, class));
}

struct tdma_slab *tdma_slab_scrounge(struct tdma_arena *arena, size_t lane, size_t class)
{
	for (size_t other = 0; other < TDMA_LANES; other++)
		if (arena->slabs.partial[other][class])
			return arena->slabs.partial[other][class];
	if (!prepare(arena))
		return NULL;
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
		arena->slabs.count--;
		arena->allocator->state.bookkeeping -= sizeof(*slab);
		if (slab->notes)
			arena->allocator->state.bookkeeping -= NOTES_SIZE;
		free(slab->notes);
		free(slab);
	}
}
