/* SPDX-License-Identifier: MIT */
/*
 * The process-wide map from an address to its bookkeeping. It is sparse, and
 * only its touched pages cost memory. It is never unmapped, so any address can
 * be looked up at any time. An entry belongs to the arena that owns its granule,
 * and changes only under that allocator's lock.
 */
#ifndef TDMA_MAP_H
#define TDMA_MAP_H

#include <tdma/tdma.h>

#include "base/util.h"

#if UINTPTR_MAX > UINT32_MAX
#define TDMA_MAP_LEAF_SIZE	((uintptr_t)1 << 32)
#define TDMA_MAP_LEAVES		((uintptr_t)1 << 16)
#else
#define TDMA_MAP_LEAF_SIZE	((uintptr_t)1 << 28)
#define TDMA_MAP_LEAVES		((uintptr_t)1 << 4)
#endif
/* The addresses that can be mapped end here, so that no range's end wraps. */
#define TDMA_MAP_END		(TDMA_MAP_LEAF_SIZE * TDMA_MAP_LEAVES - GRANULE)

/* No slab is smaller than a page, and no large buffer than a cell, so no two start in one. */
#define TDMA_MAP_PAGE		((size_t)4096)
#define TDMA_MAP_CELL		(GRANULE / 64)

struct tdma_granule {
	uint64_t filled_cells;
	struct tdma_grant *grant;	/* if its arena keeps grants whole */
	struct tdma_extent *zone;	/* if it is one */
	uint16_t nr_slabs;
	bool has_had_slabs;
};

struct tdma_map_leaf {
	struct tdma_slab *_Atomic slabs[TDMA_MAP_LEAF_SIZE / TDMA_MAP_PAGE];
	struct tdma_extent *cells[TDMA_MAP_LEAF_SIZE / TDMA_MAP_CELL];
	struct tdma_granule granules[TDMA_MAP_LEAF_SIZE / GRANULE];
	/* A granule's owners are apart, as they are read without the lock and seldom change. */
	struct tdma_allocator *_Atomic allocators[TDMA_MAP_LEAF_SIZE / GRANULE];
	struct tdma_arena *_Atomic arenas[TDMA_MAP_LEAF_SIZE / GRANULE];
};

/* What a granule costs in the map, and what more once it has had a slab. */
#define TDMA_MAP_GRANULE_COST	(sizeof(struct tdma_granule) + (64 + 2) * sizeof(void *))
#define TDMA_MAP_SLABS_COST	(GRANULE / TDMA_MAP_PAGE * sizeof(void *))

extern __internal struct tdma_map_leaf *_Atomic tdma_map_root[TDMA_MAP_LEAVES];

/* NULL if no arena has ever owned anything near @addr. */
static inline struct tdma_map_leaf *tdma_map_leaf(uintptr_t addr)
{
	uintptr_t index = addr / TDMA_MAP_LEAF_SIZE;

	return likely(index < TDMA_MAP_LEAVES) ? load_acquire(&tdma_map_root[index]) : NULL;
}

/* For an address that an arena owns. */
static inline struct tdma_map_leaf *tdma_map_own_leaf(uintptr_t addr)
{
	return load_relaxed(&tdma_map_root[addr / TDMA_MAP_LEAF_SIZE]);
}

/* The place of @addr's granule in its leaf. */
static inline size_t tdma_map_index(uintptr_t addr)
{
	return addr % TDMA_MAP_LEAF_SIZE / GRANULE;
}

static inline size_t tdma_map_page_index(uintptr_t addr)
{
	return addr % TDMA_MAP_LEAF_SIZE / TDMA_MAP_PAGE;
}

static inline struct tdma_granule *tdma_map_granule(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return &leaf->granules[tdma_map_index(addr)];
}

static inline struct tdma_extent **tdma_map_cell(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return &leaf->cells[addr % TDMA_MAP_LEAF_SIZE / TDMA_MAP_CELL];
}

static inline struct tdma_slab *tdma_map_slab(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_acquire(&leaf->slabs[tdma_map_page_index(addr)]);
}

static inline struct tdma_allocator *tdma_map_owner(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_acquire(&leaf->allocators[tdma_map_index(addr)]);
}

static inline struct tdma_arena *tdma_map_arena(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_relaxed(&leaf->arenas[tdma_map_index(addr)]);
}

static inline struct tdma_allocator *tdma_map_allocator(uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);

	return leaf ? tdma_map_owner(leaf, addr) : NULL;
}

/* For an address that an arena owns. */
static inline struct tdma_granule *tdma_map_own_granule(uintptr_t addr)
{
	return tdma_map_granule(tdma_map_own_leaf(addr), addr);
}

static inline void tdma_map_add_large(uintptr_t start, struct tdma_extent *e)
{
	struct tdma_map_leaf *leaf = tdma_map_own_leaf(start);

	*tdma_map_cell(leaf, start) = e;
	tdma_map_granule(leaf, start)->filled_cells |= bit64(start / TDMA_MAP_CELL);
}

static inline void tdma_map_remove_large(uintptr_t start)
{
	tdma_map_own_granule(start)->filled_cells &= ~bit64(start / TDMA_MAP_CELL);
}

/* The large buffer that starts in the same cell as @addr, or NULL. */
static inline struct tdma_extent *tdma_map_large(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	if (!(tdma_map_granule(leaf, addr)->filled_cells & bit64(addr / TDMA_MAP_CELL)))
		return NULL;
	return *tdma_map_cell(leaf, addr);
}

/* The last large buffer of @arena that starts in an earlier cell than @addr, or NULL. */
struct tdma_extent *tdma_map_large_before(const struct tdma_arena *arena, uintptr_t addr);

/* Returns 0, -ENOMEM, -ERANGE, or -EEXIST if another arena has some of the range. */
int tdma_map_own(struct tdma_allocator *a, struct tdma_arena *arena, uintptr_t start,
		 size_t length);
/* Returns how many of the granules have had slabs. */
size_t tdma_map_disown(uintptr_t start, size_t length);

#endif /* TDMA_MAP_H */
