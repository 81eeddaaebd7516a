/* SPDX-License-Identifier: MIT */
/* A slab's descriptor, and the arithmetic on its blocks. */
#ifndef TDMA_SMALL_BLOCK_H
#define TDMA_SMALL_BLOCK_H

#include "arena/map.h"
#include "small/class.h"

#define TDMA_SLAB_BLOCKS	64
/* Threads are spread over lanes, each with its own slabs, to avoid false sharing of states[]. */
#define TDMA_LANES		16

/* A block's state is one of these, or else its buffer's requested size. */
#define TDMA_BLOCK_UNUSED	UINT16_MAX	/* free in its slab, or in a thread cache */
#define TDMA_BLOCK_HAS_DATA	(UINT16_MAX - 1)	/* in use, and described by block_data[] */

#define TDMA_NO_ANCHOR		UINT8_MAX

_Static_assert(TDMA_SMALL_MAX == TDMA_MAP_CELL, "any larger buffer must fill a cell");

/*
 * Invariants:
 *
 *   free has bit i  =>  states[i] == TDMA_BLOCK_UNUSED; with the caches empty, also the reverse
 *   the slab is on its lane's list  <=>  free != 0
 *   the page map gives this slab for each page of its extent
 */
struct tdma_slab {
	/* Running thread caches read these without the lock. */
	uintptr_t start;
	uint32_t reciprocal;		/* 2^32 / block size, rounded up */
	uint32_t checksum;
	uint8_t class;
	uint8_t lane;
	uint8_t nr_blocks;
	atomic_uchar anchor;		/* a block's index (see anchor.h), or TDMA_NO_ANCHOR */

	uint64_t free;			/* a bit for each block */
	struct tdma_slab *next, **link;
	struct tdma_extent *extent;
	void **block_data;		/* for the layer above; NULL until first needed */

	_Atomic uint16_t states[TDMA_SLAB_BLOCKS] __cache_aligned;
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

#endif /* TDMA_SMALL_BLOCK_H */
