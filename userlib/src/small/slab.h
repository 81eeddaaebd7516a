/* SPDX-License-Identifier: MIT */
/*
 * The small layer serves buffers of up to 32 KiB. Their sizes are rounded up to a size class
 * (class.h). A slab is an extent of an arena, cut into at most 64 blocks of one class (block.h); it
 * goes back to the arena as soon as all of its blocks are free. placement.h says where slabs go. In
 * front of the slabs, each thread has a cache of free blocks, which it uses without the lock
 * (cache.h), and anchors bound the memory that those caches can pin (anchor.h).
 *
 * So a block is in one of three places: free in its slab, in a thread cache, or in use as a buffer.
 * Nothing is stored in a block, where a device could overwrite it.
 *
 * The layer also has the per-processor heaps of large buffers, for an allocator whose lock is
 * contended (cpu_heap.h), since they stop together with the thread caches.
 */
#ifndef TDMA_SMALL_SLAB_H
#define TDMA_SMALL_SLAB_H

#include "small/anchor.h"
#include "small/placement.h"

/* All the slabs of one arena. Every function needs the ledger's lock. */
struct tdma_slabs {
	struct tdma_arena *arena;
	struct tdma_anchors anchors;
	size_t free_bytes;		/* in the free blocks of all slabs */
	size_t least_free_bytes;	/* since the last tdma_slabs_shrink() */
	/* Unused descriptors. A lockless free of a stale pointer may still be reading one. */
	struct tdma_slab *spares;
	size_t nr_descriptors;
	struct tdma_placement placement;
	struct tdma_slab *partial[TDMA_CLASSES][TDMA_LANES];	/* those with a free block */
};

/* @total is the size of the pool or the reserve. */
void tdma_slabs_init(struct tdma_slabs *slabs, struct tdma_arena *arena, size_t total);

/* These three need the thread caches to be stopped. */
void tdma_slabs_free_spares(struct tdma_slabs *slabs);
/* Gives the arena the free pages at both ends of each slab, if enough has been freed lately. */
void tdma_slabs_shrink(struct tdma_slabs *slabs);
/* Checks the invariants of the slab in @e. */
bool tdma_slab_is_valid(const struct tdma_extent *e);

/*
 * Sets @found to a slab of @lane with a free block, new if need be. Returns 0, TDMA_NO_ROOM if the
 * arena has to grow, or a fatal error.
 */
int tdma_slab_get(struct tdma_slabs *slabs, size_t lane, size_t class, struct tdma_slab **found);
/* The same, but it calls no hook and no backend, and cannot fail: NULL means none. */
struct tdma_slab *tdma_slab_get_quietly(struct tdma_slabs *slabs, size_t lane, size_t class);
/* Grows the arena by enough for one slab. Returns as tdma_arena_grow(). */
int tdma_slabs_grow(struct tdma_slabs *slabs, size_t class, unsigned int flags);
/* For when that fails: a slab of any lane, or a new one of a single block, or NULL. */
struct tdma_slab *tdma_slab_get_any(struct tdma_slabs *slabs, size_t lane, size_t class);

/* Takes up to @most of its free blocks, and returns a bit for each. */
uint64_t tdma_slab_take_blocks(struct tdma_slabs *slabs, struct tdma_slab *slab, size_t most);
/* Each block is a reference to its slab, so putting the last one frees the slab. */
void tdma_slab_put_blocks(struct tdma_slabs *slabs, struct tdma_slab *slab, uint64_t blocks);

/* Returns 0 or -ENOMEM. */
int tdma_slab_alloc_block_data(struct tdma_slabs *slabs, struct tdma_slab *slab);

#endif /* TDMA_SMALL_SLAB_H */
