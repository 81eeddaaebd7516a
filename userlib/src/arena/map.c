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
		tdma_track_pointers(leaf->granules, sizeof(leaf->granules));
		return leaf;
	}
	munmap(leaf, sizeof(*leaf));
	return winner;
}

static int own_granule(struct tdma_allocator *a, struct tdma_arena *arena, uintptr_t addr)
{
	struct tdma_map_leaf *leaf = make_leaf(addr);
	struct tdma_allocator *nobody = NULL;

	if (!leaf)
		return -ENOMEM;
	if (!atomic_compare_exchange_strong(&leaf->allocators[tdma_map_index(addr)], &nobody, a))
		return -EEXIST;
	store_relaxed(&leaf->arenas[tdma_map_index(addr)], arena);
	return 0;
}

int tdma_map_own(struct tdma_allocator *a, struct tdma_arena *arena, uintptr_t start,
		 size_t length)
{
	if (start > TDMA_MAP_END || length > TDMA_MAP_END - start)
		return -ERANGE;
	for (size_t done = 0; done < length; done += GRANULE) {
		int err = own_granule(a, arena, start + done);

		if (err) {
			tdma_map_disown(start, done);
			return err;
		}
	}
	return 0;
}

size_t tdma_map_disown(uintptr_t start, size_t length)
{
	size_t had_slabs = 0;

	for (uintptr_t addr = start; addr < start + length; addr += GRANULE) {
		struct tdma_map_leaf *leaf = tdma_map_own_leaf(addr);
		struct tdma_granule *granule = tdma_map_granule(leaf, addr);

		if (granule->has_had_slabs && TDMA_MAP_SLABS_COST % getpagesize() == 0)
			madvise(&leaf->slabs[tdma_map_page_index(addr)], TDMA_MAP_SLABS_COST,
				MADV_DONTNEED);
		had_slabs += granule->has_had_slabs;
		*granule = (struct tdma_granule){};
		store_relaxed(&leaf->arenas[tdma_map_index(addr)], NULL);
		store_release(&leaf->allocators[tdma_map_index(addr)], NULL);
	}
	return had_slabs;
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
		struct tdma_map_leaf *leaf = tdma_map_own_leaf(addr);
		uint64_t cells = tdma_map_granule(leaf, addr)->filled_cells & wanted;

		if (cells)
			return *tdma_map_cell(leaf, addr + highest_bit(cells) * TDMA_MAP_CELL);
		wanted = ~0ULL;
	}
	return NULL;
}
