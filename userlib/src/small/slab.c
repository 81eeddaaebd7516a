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

static size_t least_size(const struct tdma_slabs *slabs, size_t class)
{
	return align_up(tdma_class_sizes[class] + slabs->arena->slack, TDMA_MAP_PAGE);
}

static size_t blocks_in(const struct tdma_slabs *slabs, uintptr_t start, size_t size,
			uint32_t block_size)
{
	return (uint32_t)(size - tdma_arena_slack_at(slabs->arena, start + size)) / block_size;
}

static void link_partial(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	slab->link = &slabs->partial[slab->class][slab->lane];
	slab->next = *slab->link;
	if (slab->next)
		slab->next->link = &slab->next;
	*slab->link = slab;
}

static void unlink_partial(struct tdma_slab *slab)
{
	*slab->link = slab->next;
	if (slab->next)
		slab->next->link = slab->link;
}

/* Keeps the list of partial slabs and the count of free bytes. */
static void set_free(struct tdma_slabs *slabs, struct tdma_slab *slab, uint64_t free)
{
	size_t size = tdma_class_sizes[slab->class];

	slabs->free_bytes += count_bits(free) * size - count_bits(slab->free) * size;
	slabs->least_free_bytes = min_size(slabs->least_free_bytes, slabs->free_bytes);
	if (free && !slab->free)
		link_partial(slabs, slab);
	else if (!free && slab->free)
		unlink_partial(slab);
	slab->free = free;
}

/* Moves the records of @count blocks down from index @first, and clears those behind them. */
static void renumber(struct tdma_slab *slab, size_t first, size_t count)
{
	for (size_t i = 0; i < TDMA_SLAB_BLOCKS; i++)
		store_relaxed(&slab->states[i], i < count ? load_relaxed(&slab->states[first + i]) :
							    TDMA_BLOCK_UNUSED);
	if (slab->block_data)
		memmove(slab->block_data, slab->block_data + first, count * sizeof(void *));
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

	if (tdma_anchors_preload(&slabs->anchors, slabs->arena->ledger))
		return -ENOMEM;
	if (likely(slabs->spares))
		return 0;
	do {
		struct tdma_slab *slab = tdma_ledger_new(slabs->arena->ledger, struct tdma_slab);

		if (!slab)
			break;
		memset(slab, 0, sizeof(*slab));
		renumber(slab, 0, 0);
		push_spare(slabs, slab);
	} while (++slabs->nr_descriptors < goal);
	return slabs->spares ? 0 : -ENOMEM;
}

void tdma_slabs_free_spares(struct tdma_slabs *slabs)
{
	tdma_anchors_free_spares(&slabs->anchors, slabs->arena->ledger);
	while (slabs->spares) {
		struct tdma_slab *slab = slabs->spares;

		slabs->spares = slab->next;
		slabs->nr_descriptors--;
		tdma_ledger_free(slabs->arena->ledger, slab->block_data, BLOCK_DATA_SIZE);
		tdma_ledger_free(slabs->arena->ledger, slab, sizeof(*slab));
	}
}

void tdma_slabs_init(struct tdma_slabs *slabs, struct tdma_arena *arena, size_t total)
{
	*slabs = (struct tdma_slabs){ .arena = arena };
	tdma_placement_init(&slabs->placement, arena, total);
}

int tdma_slabs_grow(struct tdma_slabs *slabs, size_t class, unsigned int flags)
{
	return tdma_arena_grow(slabs->arena, usual_size(class), TDMA_MAP_PAGE, flags);
}

/* Makes @e the memory of @slab. */
static void attach(struct tdma_slabs *slabs, struct tdma_slab *slab, struct tdma_extent *e,
		   size_t nr_blocks)
{
	store_relaxed(&e->use, TDMA_USE_SLAB);
	e->data = slab;
	slab->extent = e;
	slab->start = e->offset;
	slab->nr_blocks = nr_blocks;
	slab->checksum = tdma_slab_checksum(slab);
	tdma_anchors_add_slab(&slabs->anchors, slab);
	tdma_arena_set_pages(slabs->arena, e, slab);
}

static void detach(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	set_free(slabs, slab, 0);
	tdma_arena_set_pages(slabs->arena, slab->extent, NULL);
	tdma_anchors_remove_slab(&slabs->anchors, slab);
}

/* After preload(). */
static struct tdma_slab *create(struct tdma_slabs *slabs, size_t lane, size_t class,
				struct tdma_extent *e)
{
	uint32_t block_size = tdma_class_sizes[class];
	struct tdma_slab *slab = slabs->spares;

	slabs->spares = slab->next;
	slab->reciprocal = tdma_slab_reciprocal(block_size);
	slab->class = class;
	slab->lane = lane;
	attach(slabs, slab, e, blocks_in(slabs, e->offset, e->size, block_size));
	set_free(slabs, slab, tdma_slab_all_blocks(slab));
	return slab;
}

/* Another lane keeps the slab that it is filling, but its others are not left to waste. */
static struct tdma_slab *find_partial(struct tdma_slabs *slabs, size_t lane, size_t class)
{
	struct tdma_slab **lists = slabs->partial[class];

	tdma_assert_arena_locked(slabs->arena);
	for (size_t other = 0; !lists[lane] && other < TDMA_LANES; other++) {
		struct tdma_slab *slab = lists[other] ? lists[other]->next : NULL;

		if (!slab)
			continue;
		unlink_partial(slab);
		slab->lane = lane;
		link_partial(slabs, slab);
	}
	return lists[lane];
}

int tdma_slab_get(struct tdma_slabs *slabs, size_t lane, size_t class, struct tdma_slab **found)
{
	struct tdma_extent *e;
	int err;

	*found = find_partial(slabs, lane, class);
	if (*found)
		return 0;
	if (preload(slabs))
		return tdma_fail_bookkeeping();
	err = tdma_placement_take(&slabs->placement, usual_size(class), least_size(slabs, class),
				  &e);
	if (!err)
		*found = create(slabs, lane, class, e);
	return err;
}

struct tdma_slab *tdma_slab_get_quietly(struct tdma_slabs *slabs, size_t lane, size_t class)
{
	struct tdma_slab *slab = find_partial(slabs, lane, class);
	struct tdma_extent *e;

	if (slab || preload(slabs))
		return slab;
	e = tdma_placement_take_beside_slab(&slabs->placement, usual_size(class),
					    least_size(slabs, class));
	return e ? create(slabs, lane, class, e) : NULL;
}

struct tdma_slab *tdma_slab_get_any(struct tdma_slabs *slabs, size_t lane, size_t class)
{
	struct tdma_extent *e;

	tdma_assert_arena_locked(slabs->arena);
	for (size_t other = 0; other < TDMA_LANES; other++)
		if (slabs->partial[class][other])
			return slabs->partial[class][other];
	if (preload(slabs))
		return NULL;
	e = tdma_placement_take_any(&slabs->placement, least_size(slabs, class));
	return e ? create(slabs, lane, class, e) : NULL;
}

uint64_t tdma_slab_take_blocks(struct tdma_slabs *slabs, struct tdma_slab *slab, size_t most)
{
	uint64_t free = slab->free, left = count_bits(free) <= most ? 0 : free;

	tdma_assert_arena_locked(slabs->arena);
	for (; left && most; most--)
		left &= left - 1;
	set_free(slabs, slab, left);
	return free & ~left;
}

void tdma_slab_put_blocks(struct tdma_slabs *slabs, struct tdma_slab *slab, uint64_t blocks)
{
	tdma_assert_arena_locked(slabs->arena);
	tdma_assert(!(blocks & (slab->free | ~tdma_slab_all_blocks(slab))));
	if ((slab->free | blocks) != tdma_slab_all_blocks(slab)) {
		set_free(slabs, slab, slab->free | blocks);
		return;
	}
	detach(slabs, slab);
	tdma_placement_put(&slabs->placement, slab->extent);
	push_spare(slabs, slab);
}

/* The new first block has to start on a page. */
static void shrink(struct tdma_slabs *slabs, struct tdma_slab *slab)
{
	uint64_t free = slab->free, used = tdma_slab_all_blocks(slab) & ~free;
	size_t block_size = tdma_class_sizes[slab->class], first, count, size;
	uintptr_t start, end;

	if (!used)
		return;
	for (first = lowest_bit(used); first * block_size % TDMA_MAP_PAGE;)
		first--;
	start = tdma_slab_block(slab, first);
	end = tdma_slab_block(slab, highest_bit(used) + 1);
	size = align_up(end + tdma_arena_slack_at(slabs->arena, end) - start, TDMA_MAP_PAGE);
	count = min_size(blocks_in(slabs, start, size, block_size), slab->nr_blocks - first);
	if (size == slab->extent->size || tdma_heap_preload(&slabs->arena->heap) ||
	    tdma_anchors_preload(&slabs->anchors, slabs->arena->ledger))
		return;
	detach(slabs, slab);
	renumber(slab, first, count);
	attach(slabs, slab, tdma_placement_shrink(&slabs->placement, slab->extent, start, size),
	       count);
	set_free(slabs, slab, free >> first & tdma_slab_all_blocks(slab));
}

/* It waits for the free bytes to grow by an eighth, so that the frees pay for the walk. */
void tdma_slabs_shrink(struct tdma_slabs *slabs)
{
	tdma_assert_arena_locked(slabs->arena);
	if (slabs->free_bytes - slabs->least_free_bytes <= slabs->least_free_bytes / 8)
		return;
	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		for (size_t lane = 0; lane < TDMA_LANES; lane++) {
			struct tdma_slab *slab, *next;

			for (slab = slabs->partial[class][lane]; slab; slab = next) {
				next = slab->next;
				shrink(slabs, slab);
			}
		}
	}
	slabs->least_free_bytes = slabs->free_bytes;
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
							state > tdma_class_sizes[slab->class])
			return false;
	}
	return unused == slab->free && unused != tdma_slab_all_blocks(slab);
}
