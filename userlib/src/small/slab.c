// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "arena/grow.h"
#include "base/error.h"
#include "small/slab.h"
#include "small/use.h"

#define USUAL_SLAB_SIZE	((size_t)64 << 10)
/* This makes the largest slab 128 KiB, up to which tdma_slab_divide() is exact. */
#define FEWEST_BLOCKS	4
#define BLOCK_DATA_SIZE	(TDMA_SLAB_BLOCKS * sizeof(void *))

static size_t usual_size(size_t class)
{
	size_t size = tdma_class_sizes[class];
	size_t blocks = USUAL_SLAB_SIZE >> (highest_bit(size - 1) + 1);

	return size * min_size(max_size(blocks, FEWEST_BLOCKS), TDMA_SLAB_BLOCKS);
}

static void link_partial(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	slab->link = &slabs->partial[slab->lane][slab->class];
	slab->next = *slab->link;
	if (slab->next)
		slab->next->link = &slab->next;
	*slab->link = slab;
}

static void push_spare(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	slab->next = slabs->spares;
	slabs->spares = slab;
}

/* Makes sure of a spare descriptor. They grow by a quarter at a time, as the heap's do. */
static int preload(struct tdma_slabs *slabs)
{
	size_t goal = slabs->nr_descriptors + slabs->nr_descriptors / 4;

	if (likely(slabs->spares))
		return 0;
	do {
		struct tdma_slab *slab = tdma_ledger_new(slabs->arena->ledger, struct tdma_slab);

		if (!slab)
			break;
		memset(slab, 0, sizeof(*slab));
		push_spare(slabs, slab);
	} while (++slabs->nr_descriptors < goal);
	return slabs->spares ? 0 : -ENOMEM;
}

void tdma_slabs_free_spares(struct tdma_slabs *slabs)
{
	while (slabs->spares) {
		struct tdma_slab *slab = slabs->spares;

		slabs->spares = slab->next;
		slabs->nr_descriptors--;
		tdma_ledger_free(slabs->arena->ledger, slab->block_data, BLOCK_DATA_SIZE);
		tdma_ledger_free(slabs->arena->ledger, slab, sizeof(*slab));
	}
}

int tdma_slabs_init(struct tdma_slabs *slabs, struct tdma_arena *arena, size_t total)
{
	*slabs = (struct tdma_slabs){ .arena = arena };
	return tdma_zones_init(&slabs->zones, arena, total);
}

void tdma_slabs_destroy(struct tdma_slabs *slabs)
{
	tdma_slabs_free_spares(slabs);
	tdma_assert(!slabs->nr_descriptors);
	tdma_zones_destroy(&slabs->zones);
}

static struct tdma_extent *take_anywhere(struct tdma_slabs *slabs, size_t size)
{
	size_t dirty;

	return tdma_arena_take(slabs->arena, size, TDMA_MAP_PAGE, &dirty);
}

int tdma_slabs_grow(struct tdma_slabs *slabs, size_t class, unsigned int flags)
{
	if (preload(slabs) || tdma_heap_preload(&slabs->zones.heap))
		return tdma_fail_bookkeeping();
	if (slabs->zones.enabled)
		return tdma_arena_grow(slabs->arena, GRANULE, GRANULE, flags);
	return tdma_arena_grow(slabs->arena, usual_size(class), TDMA_MAP_PAGE, flags);
}

/* Needs a spare descriptor. */
static struct tdma_slab *create(struct tdma_slabs *slabs, size_t lane, size_t class,
				struct tdma_extent *e)
{
	uint32_t block_size = tdma_class_sizes[class];
	struct tdma_slab *slab = slabs->spares;

	slabs->spares = slab->next;
	e->use = TDMA_USE_SLAB;
	e->data = slab;
	slab->extent = e;
	slab->start = e->offset;
	slab->reciprocal = tdma_slab_reciprocal(block_size);
	slab->class = class;
	slab->lane = lane;
	slab->nr_blocks = (uint32_t)e->size / block_size;
	slab->checksum = tdma_slab_checksum(slab);
	slab->free = tdma_slab_all_blocks(slab);
	link_partial(slabs, slab);
	tdma_arena_set_pages(slabs->arena, e, slab);
	return slab;
}

static void destroy(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	tdma_slab_unlink(slab);
	tdma_arena_set_pages(slabs->arena, slab->extent, NULL);
	tdma_zone_put(&slabs->zones, slab->extent);
	push_spare(slabs, slab);
}

struct tdma_slab *tdma_slab_get(struct tdma_slabs *slabs, size_t lane, size_t class)
{
	struct tdma_slab *slab = slabs->partial[lane][class];
	struct tdma_extent *e;

	tdma_assert_arena_locked(slabs->arena);
	if (slab || preload(slabs))
		return slab;
	e = slabs->zones.enabled ? tdma_zone_take(&slabs->zones, usual_size(class)) :
				   take_anywhere(slabs, usual_size(class));
	return e ? create(slabs, lane, class, e) : NULL;
}

struct tdma_slab *tdma_slab_get_any(struct tdma_slabs *slabs, size_t lane, size_t class)
{
	struct tdma_extent *e;

	tdma_assert_arena_locked(slabs->arena);
	for (size_t other = 0; other < TDMA_LANES; other++)
		if (slabs->partial[other][class])
			return slabs->partial[other][class];
	if (preload(slabs))
		return NULL;
	e = take_anywhere(slabs, usual_size(class)) ?:
	    take_anywhere(slabs, align_up(tdma_class_sizes[class], TDMA_MAP_PAGE));
	return e ? create(slabs, lane, class, e) : NULL;
}

void tdma_slab_put_blocks_slow(struct tdma_slabs *slabs, struct tdma_slab *slab, uint64_t blocks)
{
	if (!slab->free)
		link_partial(slabs, slab);
	slab->free |= blocks;
	if (slab->free == tdma_slab_all_blocks(slab))
		destroy(slabs, slab);
}

int tdma_slab_alloc_block_data(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	if (slab->block_data)
		return 0;
	slab->block_data = tdma_ledger_malloc(slabs->arena->ledger, BLOCK_DATA_SIZE, 1);
	if (!slab->block_data)
		return -ENOMEM;
	memset(slab->block_data, 0, BLOCK_DATA_SIZE);
	return 0;
}

bool tdma_slab_is_valid(const struct tdma_extent *e)
{
	struct tdma_slab *slab = e->data;
	uint64_t unused = 0;

	if (slab->checksum != tdma_slab_checksum(slab) || slab->extent != e ||
	    slab->start != e->offset || (slab->free && *slab->link != slab))
		return false;
	for (uintptr_t addr = e->offset; addr < tdma_extent_end(e); addr += TDMA_MAP_PAGE)
		if (tdma_map_page(tdma_map_leaf_of(addr), addr) != slab)
			return false;
	for (size_t i = 0; i < slab->nr_blocks; i++) {
		size_t state = load_relaxed(&slab->states[i]);

		if (state == TDMA_BLOCK_UNUSED)
			unused |= bit64(i);
		else if (state == TDMA_BLOCK_HAS_DATA ? !slab->block_data || !slab->block_data[i] :
							state - 1 > tdma_class_sizes[slab->class])
			return false;
	}
	return unused == slab->free && unused != tdma_slab_all_blocks(slab);
}
