// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arena/map.h"
#include "base/sanitizer.h"

struct tdma_map_leaf *_Atomic tdma_map_root[TDMA_MAP_LEAVES];

static struct tdma_map_leaf *make_leaf(uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr), *winner = NULL;
	uintptr_t index = addr / TDMA_MAP_LEAF_SIZE;

	if (leaf)
		return leaf;
	leaf = mmap(NULL, sizeof(*leaf), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (leaf == MAP_FAILED)
		return NULL;
	madvise(leaf, sizeof(*leaf), MADV_NOHUGEPAGE);
	if (atomic_compare_exchange_strong(tdma_map_root + index, &winner, leaf)) {
		tdma_sanitizer_add_root(leaf->granules, sizeof(leaf->granules));
		return leaf;
	}
	munmap(leaf, sizeof(*leaf));
	return winner;
}

static int insert_granule(struct tdma_ledger *ledger, struct tdma_arena *arena, uintptr_t addr)
{
	struct tdma_map_leaf *leaf = make_leaf(addr);
	struct tdma_ledger *none = NULL;

	if (!leaf)
		return -ENOMEM;
	if (!atomic_compare_exchange_strong(&leaf->ledgers[tdma_map_index(addr)], &none,
					    ledger))
		return -EEXIST;
	store_relaxed(&leaf->arenas[tdma_map_index(addr)], arena);
	return 0;
}

int tdma_map_insert(struct tdma_ledger *ledger, struct tdma_arena *arena, uintptr_t start,
		    size_t length)
{
	if (start > TDMA_MAP_END || length > TDMA_MAP_END - start)
		return -ERANGE;
	for (size_t done = 0; done < length; done += GRANULE) {
		int err = insert_granule(ledger, arena, start + done);

		if (err) {
			tdma_map_remove(start, done);
			return err;
		}
	}
	return 0;
}

size_t tdma_map_remove(uintptr_t start, size_t length)
{
	size_t touched_page_arrays = 0;

	for (uintptr_t addr = start; addr < start + length; addr += GRANULE) {
		struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
		struct tdma_granule *granule = tdma_map_granule(leaf, addr);

		if (granule->pages_touched && TDMA_MAP_PAGE_ARRAY_SIZE % getpagesize() == 0)
			madvise(&leaf->pages[tdma_map_page_index(addr)], TDMA_MAP_PAGE_ARRAY_SIZE,
				MADV_DONTNEED);
		touched_page_arrays += granule->pages_touched;
		store_relaxed(&granule->filled_cells, 0);
		granule->grant = NULL;
		granule->data = NULL;
		granule->nr_subdivided = 0;
		granule->pages_touched = false;
		store_relaxed(&leaf->arenas[tdma_map_index(addr)], NULL);
		store_release(&leaf->ledgers[tdma_map_index(addr)], NULL);
	}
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
