/* SPDX-License-Identifier: MIT */
/*
 * The page map: from any address to its bookkeeping, in constant time. It is a two-level radix tree
 * for the whole process, whose leaves are mapped on demand and never unmapped, so any address can
 * be looked up at any time. Only the touched pages of a leaf cost memory.
 *
 * A leaf has three resolutions:
 *
 *   granule (2 MiB)  the ledger of its owner, and the owner if that is an arena
 *   cell (32 KiB)    the large extent that starts in it, if any
 *   page (4 KiB)     an opaque pointer, for extents that the layer above cuts into smaller parts
 *
 * An entry changes only under its ledger's lock, but the atomic ones may be read without it.
 */
#ifndef TDMA_ARENA_MAP_H
#define TDMA_ARENA_MAP_H

#include <tdma/tdma.h>

#include "arena/ledger.h"
#include "heap/extent.h"

struct tdma_arena;

#if UINTPTR_MAX > UINT32_MAX
#define TDMA_MAP_LEAF_SIZE	((uintptr_t)1 << 32)
#define TDMA_MAP_LEAVES		((uintptr_t)1 << 16)
#else
#define TDMA_MAP_LEAF_SIZE	((uintptr_t)1 << 28)
#define TDMA_MAP_LEAVES		((uintptr_t)1 << 4)
#endif
/* The map stops a granule short of the top, so that the end of a range never wraps. */
#define TDMA_MAP_END		(TDMA_MAP_LEAF_SIZE * TDMA_MAP_LEAVES - GRANULE)

/* A large extent is at least a cell long, so no two start in the same cell. */
#define TDMA_MAP_PAGE		((size_t)4096)
#define TDMA_MAP_CELL		(GRANULE / 64)

struct tdma_granule {
	_Atomic uint64_t filled_cells;	/* a bit for each cell in which a large extent starts */
	/*
	 * An extent of a granule or more is entered here if this is vacant, and not in cells[],
	 * where each would cost a cache miss and a TLB miss. long_cell is its bit, or 0.
	 */
	_Atomic uint64_t long_cell;
	struct tdma_extent *_Atomic long_extent;
	struct tdma_grant *grant;	/* in an import, or where grants stay whole */
	void *data;			/* for the layer above */
	_Atomic uint8_t borrower;	/* if not 0, a lock of the layer above guards it */
	bool pages_touched;		/* its part of pages[] has been written, and costs memory */
};

struct tdma_map_leaf {
	void *_Atomic pages[TDMA_MAP_LEAF_SIZE / TDMA_MAP_PAGE];
	struct tdma_extent *_Atomic cells[TDMA_MAP_LEAF_SIZE / TDMA_MAP_CELL];
	struct tdma_granule granules[TDMA_MAP_LEAF_SIZE / GRANULE];
	/* Not in granules[], so that lockless readers do not share its busy cache lines. */
	struct tdma_ledger *_Atomic ledgers[TDMA_MAP_LEAF_SIZE / GRANULE];
	struct tdma_arena *_Atomic arenas[TDMA_MAP_LEAF_SIZE / GRANULE];
};

/* The bytes of the map that a granule needs, and those of its part of pages[]. */
#define TDMA_MAP_GRANULE_COST		(sizeof(struct tdma_granule) + (64 + 2) * sizeof(void *))
#define TDMA_MAP_PAGE_ARRAY_SIZE	(GRANULE / TDMA_MAP_PAGE * sizeof(void *))

extern __internal struct tdma_map_leaf *_Atomic tdma_map_root[TDMA_MAP_LEAVES];

/* NULL if no arena has ever owned anything near @addr. */
static inline struct tdma_map_leaf *tdma_map_leaf(uintptr_t addr)
{
	uintptr_t index = addr / TDMA_MAP_LEAF_SIZE;

	return likely(index < TDMA_MAP_LEAVES) ? load_acquire(&tdma_map_root[index]) : NULL;
}

/* Faster, for an address that an arena is known to own. */
static inline struct tdma_map_leaf *tdma_map_leaf_of(uintptr_t addr)
{
	return load_relaxed(&tdma_map_root[addr / TDMA_MAP_LEAF_SIZE]);
}

/* The index of @addr's granule in its leaf. */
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

static inline struct tdma_extent *_Atomic *tdma_map_cell(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return &leaf->cells[addr % TDMA_MAP_LEAF_SIZE / TDMA_MAP_CELL];
}

static inline void *tdma_map_page(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_acquire(&leaf->pages[tdma_map_page_index(addr)]);
}

static inline struct tdma_ledger *tdma_map_ledger(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_acquire(&leaf->ledgers[tdma_map_index(addr)]);
}

static inline struct tdma_arena *tdma_map_arena(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	return load_relaxed(&leaf->arenas[tdma_map_index(addr)]);
}

/* Locks and returns the ledger of the granule at @addr, or returns NULL if it has no owner. */
static inline struct tdma_ledger *tdma_map_lock(uintptr_t addr)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);
	struct tdma_ledger *ledger = NULL;

	while (leaf && (ledger = tdma_map_ledger(leaf, addr))) {
		tdma_lock(&ledger->lock);
		if (likely(tdma_map_ledger(leaf, addr) == ledger))
			break;
		tdma_unlock(&ledger->lock);
	}
	return ledger;
}

/* For an address that an arena owns. */
static inline struct tdma_granule *tdma_map_granule_of(uintptr_t addr)
{
	return tdma_map_granule(tdma_map_leaf_of(addr), addr);
}

static inline void tdma_map_add_large(uintptr_t start, struct tdma_extent *e)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf_of(start);
	struct tdma_granule *granule = tdma_map_granule(leaf, start);
	uint64_t bit = bit64(start / TDMA_MAP_CELL);

	if (e->size >= GRANULE && !load_relaxed(&granule->long_cell)) {
		store_relaxed(&granule->long_extent, e);
		store_relaxed(&granule->long_cell, bit);
	} else {
		store_relaxed(tdma_map_cell(leaf, start), e);
	}
	store_relaxed(&granule->filled_cells, load_relaxed(&granule->filled_cells) | bit);
}

static inline void tdma_map_remove_large(uintptr_t start)
{
	struct tdma_granule *granule = tdma_map_granule_of(start);
	uint64_t others = ~bit64(start / TDMA_MAP_CELL);

	store_relaxed(&granule->filled_cells, load_relaxed(&granule->filled_cells) & others);
	store_relaxed(&granule->long_cell, load_relaxed(&granule->long_cell) & others);
}

/* The large extent that starts in the same cell as @addr, or NULL. */
static inline struct tdma_extent *tdma_map_large(struct tdma_map_leaf *leaf, uintptr_t addr)
{
	struct tdma_granule *granule = tdma_map_granule(leaf, addr);
	uint64_t bit = bit64(addr / TDMA_MAP_CELL);

	if (load_relaxed(&granule->long_cell) & bit)
		return load_relaxed(&granule->long_extent);
	if (!(load_relaxed(&granule->filled_cells) & bit))
		return NULL;
	return load_relaxed(tdma_map_cell(leaf, addr));
}

/* The last large extent of @arena that starts in an earlier cell than @addr, or NULL. */
struct tdma_extent *tdma_map_large_before(const struct tdma_arena *arena, uintptr_t addr);

/* Returns 0, -ENOMEM, -ERANGE, or -EEXIST if another arena has some of the range. */
int tdma_map_insert(struct tdma_ledger *ledger, struct tdma_arena *arena, uintptr_t start,
		    size_t length);
/* Returns how many of the granules had pages_touched. */
size_t tdma_map_remove(uintptr_t start, size_t length);

#endif /* TDMA_ARENA_MAP_H */
