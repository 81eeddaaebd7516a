// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arena/map.h"
#include "base/discard.h"
#include "base/sanitizer.h"

/* Within this many granules of its peak, the map keeps its pages: they may soon be needed again. */
#define KEPT_GRANULES		64
#define GRANULES_PER_LEAF	(TDMA_MAP_LEAF_SIZE / GRANULE)

struct tdma_map_leaf *_Atomic tdma_map_root[TDMA_MAP_LEAVES];

/*
 * Arenas share the map's pages, so this keeps one from filling a page that another is discarding.
 * It is only taken under a ledger's lock, and so is never held at a fork.
 */
static struct tdma_lock map_lock;
static size_t nr_granules, peak_granules;

static struct tdma_map_leaf *make_leaf(uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);

	if (leaf)
		return leaf;
	leaf = mmap(NULL, sizeof(*leaf), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (leaf == MAP_FAILED)
		return NULL;
	madvise(leaf, sizeof(*leaf), MADV_NOHUGEPAGE);
	tdma_sanitizer_add_root(leaf->granules, sizeof(leaf->granules));
	store_release(&tdma_map_root[addr / TDMA_MAP_LEAF_SIZE], leaf);
	return leaf;
}

/* Returns whether it had pages_touched. */
static bool remove_granule(uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
	struct tdma_granule *granule = tdma_map_granule(leaf, addr);
	bool pages_touched = granule->pages_touched;

	if (pages_touched)
		tdma_discard(&leaf->pages[tdma_map_page_index(addr)], TDMA_MAP_PAGE_ARRAY_SIZE);
	store_relaxed(&granule->filled_cells, 0);
	store_relaxed(&granule->long_cell, 0);
	granule->grant = NULL;
	granule->data = NULL;
	granule->pages_touched = false;
	store_relaxed(&leaf->arenas[tdma_map_index(addr)], NULL);
	store_release(&leaf->ledgers[tdma_map_index(addr)], NULL);
	nr_granules--;
	return pages_touched;
}

static int insert_granule(struct tdma_ledger *ledger, struct tdma_arena *arena, uintptr_t addr)
{
	struct tdma_map_leaf *leaf = make_leaf(addr);

	if (!leaf)
		return -ENOMEM;
	if (tdma_map_ledger(leaf, addr))
		return -EEXIST;
	store_relaxed(&leaf->arenas[tdma_map_index(addr)], arena);
	store_release(&leaf->ledgers[tdma_map_index(addr)], ledger);
	peak_granules = max_size(peak_granules, ++nr_granules);
	return 0;
}

int tdma_map_insert(struct tdma_ledger *ledger, struct tdma_arena *arena, uintptr_t start,
		    size_t length)
{
	uintptr_t addr = start;
	int err = 0;

	if (start > TDMA_MAP_END || length > TDMA_MAP_END - start)
		return -ERANGE;
	tdma_lock(&map_lock);
	while (addr < start + length && !(err = insert_granule(ledger, arena, addr)))
		addr += GRANULE;
	for (; err && addr > start; addr -= GRANULE)
		remove_granule(addr - GRANULE);
	tdma_unlock(&map_lock);
	return err;
}

/* Discards the pages of one of a leaf's arrays that hold only these granules and unowned others. */
static void discard_entries(struct tdma_map_leaf *leaf, void *array, size_t array_size,
			    size_t first, size_t end)
{
	size_t each = array_size / GRANULES_PER_LEAF, reach = (getpagesize() + each - 2) / each;
	size_t lowest = first - min_size(first, reach);
	size_t highest = min_size(end + reach, GRANULES_PER_LEAF);

	while (first > lowest && !load_relaxed(&leaf->ledgers[first - 1]))
		first--;
	while (end < highest && !load_relaxed(&leaf->ledgers[end]))
		end++;
	tdma_discard((char *)array + first * each, (end - first) * each);
}

static void discard_range(uintptr_t addr, uintptr_t stop)
{
	while (addr < stop) {
		struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
		size_t first = tdma_map_index(addr);
		size_t end = min_size(first + (stop - addr) / GRANULE, GRANULES_PER_LEAF);

		/* With larger pages than these, remove_granule() has left pages[] alone. */
		if ((size_t)getpagesize() > TDMA_MAP_PAGE_ARRAY_SIZE)
			discard_entries(leaf, leaf->pages, sizeof(leaf->pages), first, end);
		discard_entries(leaf, leaf->cells, sizeof(leaf->cells), first, end);
		discard_entries(leaf, leaf->granules, sizeof(leaf->granules), first, end);
		discard_entries(leaf, leaf->arenas, sizeof(leaf->arenas), first, end);
		discard_entries(leaf, leaf->ledgers, sizeof(leaf->ledgers), first, end);
		addr += (end - first) * GRANULE;
	}
}

size_t tdma_map_remove(uintptr_t start, size_t length)
{
	size_t touched_page_arrays = 0;

	tdma_lock(&map_lock);
	for (uintptr_t addr = start; addr < start + length; addr += GRANULE)
		touched_page_arrays += remove_granule(addr);
	if (nr_granules + KEPT_GRANULES < peak_granules)
		discard_range(start, start + length);
	tdma_unlock(&map_lock);
	return touched_page_arrays;
}

static bool owns(const struct tdma_arena *arena, uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);

	return leaf && tdma_map_arena(leaf, addr) == arena;
}

struct tdma_extent *tdma_map_large_before(const struct tdma_arena *arena, uintptr_t addr)
{
	uint64_t wanted = bit64(addr / TDMA_MAP_CELL) - 1;

	for (addr = align_down(addr, GRANULE); owns(arena, addr); addr -= GRANULE) {
		struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
		uint64_t cells = load_relaxed(&tdma_map_granule(leaf, addr)->filled_cells) & wanted;

		if (cells)
			return tdma_map_large(leaf, addr + highest_bit(cells) * TDMA_MAP_CELL);
		wanted = ~0ULL;
	}
	return NULL;
}
