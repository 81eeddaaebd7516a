/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The buddy allocator. It counts in granules, sees only offsets, allocates no
 * memory, and leaves locking to its caller.
 *
 * A block is a power-of-two number of granules, aligned to its size, and has one
 * node in a binary tree. A buddy is a wholly free block whose parent is not wholly
 * free, and its order is the log2 of its size. A run is any consecutive granules,
 * and may cross blocks.
 */
#ifndef TDMA_BUDDY_H
#define TDMA_BUDDY_H

#include <linux/bitops.h>

/* The largest buddy has 2^20 granules. */
#define TDMA_BUDDY_ORDERS	21
#define TDMA_BUDDY_MAX_SIZE	(1U << (TDMA_BUDDY_ORDERS - 1))

/**
 * struct tdma_buddy_node - What is free in one naturally aligned block.
 * @longest: the length of its longest free run
 * @leading: the length of the free run at its start
 * @trailing: the length of the free run at its end
 * @orders: bit n is set if it contains a buddy of order n
 *
 * The children of a node that is all free or all taken are stale, and never read.
 * That makes a change to a long run as cheap as one to a short run. For any other
 * node, with the children l and r:
 *   longest == max(l.longest, r.longest, l.trailing + r.leading)
 *   leading == l.leading, plus r.leading if l is all free
 *   trailing == r.trailing, plus l.trailing if r is all free
 *   orders == l.orders | r.orders
 */
struct tdma_buddy_node {
	u32 longest;
	u32 leading;
	u32 trailing;
	u32 orders;
};

/**
 * struct tdma_buddy - An implicit binary tree over a pool.
 * @nodes: the root is node 1, and node n has the children 2n and 2n + 1
 * @base: the physical address of offset 0, in granules
 * @size: the number of granules
 * @leaves: their number, a power of two; the leaves outside the pool are always taken
 * @skew: the leaf of offset 0, chosen so that buddies are aligned physically
 */
struct tdma_buddy {
	struct tdma_buddy_node *nodes;
	u64 base;
	u32 size;
	u32 leaves;
	u32 skew;
};

u32 tdma_buddy_nodes_needed(u32 size);
void tdma_buddy_init(struct tdma_buddy *buddy, struct tdma_buddy_node *nodes, u64 base, u32 size);

bool tdma_buddy_find(const struct tdma_buddy *buddy, u32 count, u64 align, u32 *first);
bool tdma_buddy_is_free(const struct tdma_buddy *buddy, u32 first, u32 count);
void tdma_buddy_take(struct tdma_buddy *buddy, u32 first, u32 count);
void tdma_buddy_give(struct tdma_buddy *buddy, u32 first, u32 count);

u32 tdma_buddy_longest(const struct tdma_buddy *buddy);
void tdma_buddy_count_blocks(const struct tdma_buddy *buddy, u32 first, u32 count,
			     u32 blocks[TDMA_BUDDY_ORDERS]);
u64 tdma_buddy_align_up(const struct tdma_buddy *buddy, u64 offset, u64 align);
u64 tdma_buddy_max_align(const struct tdma_buddy *buddy);

#endif /* TDMA_BUDDY_H */
