/* SPDX-License-Identifier: MIT */
/*
 * The small layer serves buffers of up to 32 KiB. Their sizes are rounded up to a size class
 * (class.h). A slab is an extent of an arena, cut into at most 64 blocks of one class; it goes back
 * to the arena as soon as all of its blocks are free. Slabs are placed in zones (zone.h). In front
 * of the slabs, each thread has a cache of free blocks, which it uses without the lock (cache.h).
 *
 * So a block is in one of three places: free in its slab, in a thread cache, or in use as a buffer.
 * Nothing is stored in a block, where a device could overwrite it.
 */
#ifndef TDMA_SMALL_SLAB_H
#define TDMA_SMALL_SLAB_H

#include "small/class.h"
#include "small/zone.h"

#define TDMA_SLAB_BLOCKS	64
/* Threads are spread over lanes, each with its own slabs, to avoid false sharing of states[]. */
#define TDMA_LANES		16

/* A block's state is one of these, or else its buffer's requested size plus one. */
#define TDMA_BLOCK_UNUSED	0		/* free in its slab, or in a thread cache */
#define TDMA_BLOCK_HAS_DATA	UINT16_MAX	/* in use, and described by block_data[] */

_Static_assert(TDMA_SMALL_MAX == TDMA_MAP_CELL, "any larger buffer must fill a cell");

/*
 * Invariants:
 *
 *   free has bit i  =>  states[i] == TDMA_BLOCK_UNUSED; with the caches empty, also the reverse
 *   the slab is on its lane's list  <=>  free != 0
 *   the page map gives this slab for each page of its extent
 */
struct tdma_slab {
	/* These are constant while the slab exists, and are read without the lock. */
	uintptr_t start;
	uint32_t reciprocal;		/* 2^32 / block size, rounded up */
	uint32_t checksum;
	uint8_t class;
	uint8_t lane;
	uint8_t nr_blocks;

	uint64_t free;			/* a bit for each block */
	struct tdma_slab *next, **link;
	struct tdma_extent *extent;
	void **block_data;		/* for the layer above; NULL until first needed */

	_Atomic uint16_t states[TDMA_SLAB_BLOCKS] __cache_aligned;
};

/* All the slabs of one arena. */
struct tdma_slabs {
	struct tdma_arena *arena;
	struct tdma_slab *partial[TDMA_LANES][TDMA_CLASSES];	/* those with a free block */
	/* Unused descriptors. A lockless free of a stale pointer may still be reading one. */
	struct tdma_slab *spares;
	size_t nr_descriptors;
	struct tdma_zones zones;
};

static inline uint32_t tdma_slab_reciprocal(uint32_t block_size)
{
	return UINT32_MAX / block_size + 1;
}

/*
 * Divides @addr's offset in the slab by the block size, in 32.32 fixed point. The upper half is the
 * block's index. The lower half is less than the reciprocal only if @addr is the block's start.
 */
static inline uint64_t tdma_slab_divide(const struct tdma_slab *slab, uintptr_t addr)
{
	return (uint64_t)(addr - slab->start) * slab->reciprocal;
}

static inline uintptr_t tdma_slab_block(const struct tdma_slab *slab, size_t index)
{
	return slab->start + index * tdma_class_sizes[slab->class];
}

static inline uint32_t tdma_slab_checksum(const struct tdma_slab *slab)
{
	return checksum_of(slab->start, (uint64_t)slab->reciprocal << 16 | slab->class << 8 |
					slab->nr_blocks);
}

static inline uint64_t tdma_slab_all_blocks(const struct tdma_slab *slab)
{
	return ~0ULL >> (64U - slab->nr_blocks) % 64;
}

/* The rest need the ledger's lock. */

/* @total is the size of the pool or the reserve. Returns 0 or -ENOMEM. */
int tdma_slabs_init(struct tdma_slabs *slabs, struct tdma_arena *arena, size_t total);
/* No slab may be left. */
void tdma_slabs_destroy(struct tdma_slabs *slabs);
/* Thread caches must be stopped. */
void tdma_slabs_free_spares(struct tdma_slabs *slabs);

/* A slab of @lane with a free block, new if need be; or NULL if the arena has to grow. */
struct tdma_slab *tdma_slab_get(struct tdma_slabs *slabs, size_t lane, size_t class);
/* Grows the arena by enough for one slab. Returns as tdma_arena_grow(). */
int tdma_slabs_grow(struct tdma_slabs *slabs, size_t class, unsigned int flags);
/* For when that fails: a slab of any lane, or a new one of any size and in any place. */
struct tdma_slab *tdma_slab_get_any(struct tdma_slabs *slabs, size_t lane, size_t class);

/* Returns 0 or -ENOMEM. */
int tdma_slab_alloc_block_data(struct tdma_slabs *slabs, struct tdma_slab *slab);
/* Checks the invariants of the slab in @e. Thread caches must be stopped. */
bool tdma_slab_is_valid(const struct tdma_extent *e);

static inline void tdma_slab_unlink(struct tdma_slab *slab)
{
	*slab->link = slab->next;
	if (slab->next)
		slab->next->link = slab->link;
}

/* Returns the block's index. */
static inline size_t tdma_slab_take_block(struct tdma_slab *slab)
{
	size_t index = lowest_bit(slab->free);

	tdma_assert(load_relaxed(&slab->states[index]) == TDMA_BLOCK_UNUSED);
	slab->free &= slab->free - 1;
	if (!slab->free)
		tdma_slab_unlink(slab);
	return index;
}

void tdma_slab_put_blocks_slow(struct tdma_slabs *slabs, struct tdma_slab *slab, uint64_t blocks);

/* Each block is a reference to its slab, so putting the last one frees the slab. */
static inline void tdma_slab_put_block(struct tdma_slabs *slabs, struct tdma_slab *slab,
				       size_t index)
{
	tdma_assert_arena_locked(slabs->arena);
	tdma_assert(index < slab->nr_blocks && !(slab->free & bit64(index)));
	if (!slab->free || (slab->free | bit64(index)) == tdma_slab_all_blocks(slab))
		tdma_slab_put_blocks_slow(slabs, slab, bit64(index));
	else
		slab->free |= bit64(index);
}

#endif /* TDMA_SMALL_SLAB_H */
