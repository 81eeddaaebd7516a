/* SPDX-License-Identifier: MIT */
/*
 * Small buffers. A slab is an extent cut into at most 64 blocks of one size
 * class. It goes back to the heap as soon as all its blocks have.
 */
#ifndef TDMA_SLAB_H
#define TDMA_SLAB_H

#include "arena/map.h"

#define TDMA_SMALL_MAX		TDMA_MAP_CELL
/* Steps of 64 bytes up to 512, and then four to each doubling. */
#define TDMA_CLASSES		32
#define TDMA_SLAB_BLOCKS	64
/* Threads in different lanes fill different slabs, so their states share no cache line. */
#define TDMA_LANES		16

/* A block's state is one of these, or else its requested size plus one. */
#define TDMA_BLOCK_UNUSED	0		/* in its slab or in a cache */
#define TDMA_BLOCK_NOTED	UINT16_MAX	/* its note says the rest */

struct tdma_slab {
	/* These stay as they are while any block is out, and are read without the lock. */
	uintptr_t start;
	uint32_t reciprocal;		/* 2^32 over the block size, rounded up */
	uint32_t guard;
	uint8_t class;
	uint8_t lane;
	uint8_t nr_blocks;

	uint64_t free;			/* a bit for each block that is in the slab */
	struct tdma_slab *next, **link;	/* on its lane's list, while some are */
	struct tdma_extent *extent;
	struct tdma_note **notes;	/* NULL until a block has one */

	_Atomic uint16_t states[TDMA_SLAB_BLOCKS] __cache_aligned;
};

struct tdma_slabs {
	struct tdma_slab *partial[TDMA_LANES][TDMA_CLASSES];
	/* Not freed while caches run, so that a bad pointer leads to no freed memory. */
	struct tdma_slab *spares;
	size_t count;		/* with the spares */
};

extern __internal uint8_t tdma_class_by_units[TDMA_SMALL_MAX / TDMA_DEFAULT_ALIGN + 1];
extern __internal uint32_t tdma_class_sizes[TDMA_CLASSES];

/* If @size is a multiple of a power of two, so is its class's. */
static inline size_t tdma_class_of(size_t size)
{
	return tdma_class_by_units[(size + TDMA_DEFAULT_ALIGN - 1) / TDMA_DEFAULT_ALIGN];
}

static inline uint32_t tdma_slab_reciprocal(uint32_t block_size)
{
	return UINT32_MAX / block_size + 1;
}

/* The block's index in the upper half; the lower is under the reciprocal only at its start. */
static inline uint64_t tdma_slab_divide(const struct tdma_slab *slab, uintptr_t addr)
{
	return (uint64_t)(addr - slab->start) * slab->reciprocal;
}

static inline uintptr_t tdma_slab_block(const struct tdma_slab *slab, size_t index)
{
	return slab->start + index * tdma_class_sizes[slab->class];
}

static inline uint32_t tdma_slab_guard(const struct tdma_slab *slab)
{
	return guard_of(slab->start, (uint64_t)slab->reciprocal << 16 | slab->class << 8 |
				     slab->nr_blocks);
}

static inline uint64_t tdma_slab_all(const struct tdma_slab *slab)
{
	return ~0ULL >> (64U - slab->nr_blocks) % 64;
}

void tdma_slab_init(void);

/* The rest need the allocator's lock. */

/* A slab with a free block, new if need be; or NULL if the arena has to grow. */
struct tdma_slab *tdma_slab_find(struct tdma_arena *arena, size_t lane, size_t class);
/* Makes room for one, and returns as tdma_arena_grow(). */
int tdma_slab_grow(struct tdma_arena *arena, size_t class, unsigned int flags);
/* The same as tdma_slab_find(), for when it cannot grow: any slab that can be had. */
struct tdma_slab *tdma_slab_scrounge(struct tdma_arena *arena, size_t lane, size_t class);
void tdma_slab_give_rarely(struct tdma_arena *arena, struct tdma_slab *slab, uint64_t blocks);
bool tdma_slab_have_notes(struct tdma_arena *arena, struct tdma_slab *slab);
/* Caches must be stopped. */
void tdma_slab_drop_spares(struct tdma_arena *arena);

static inline void tdma_slab_unlink(struct tdma_slab *slab)
{
	*slab->link = slab->next;
	if (slab->next)
		slab->next->link = slab->link;
}

/* Returns the index of a block that was free. */
static inline size_t tdma_slab_take(struct tdma_slab *slab)
{
	size_t index = lowest_bit(slab->free);

	slab->free &= slab->free - 1;
	if (!slab->free)
		tdma_slab_unlink(slab);
	return index;
}

/* The slab may be gone afterwards. */
static inline void tdma_slab_give(struct tdma_arena *arena, struct tdma_slab *slab, size_t index)
{
	if (!slab->free || (slab->free | bit64(index)) == tdma_slab_all(slab))
		tdma_slab_give_rarely(arena, slab, bit64(index));
	else
		slab->free |= bit64(index);
}

#endif /* TDMA_SLAB_H */
