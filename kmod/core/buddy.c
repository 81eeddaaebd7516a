// SPDX-License-Identifier: GPL-2.0-only
/*
 * The buddy allocator. Recursion goes no deeper than the tree, which has at
 * most TDMA_BUDDY_ORDERS + 1 levels.
 */
#include <linux/log2.h>
#include <linux/math.h>
#include <linux/minmax.h>

#include "core/buddy.h"

/* A block: its node's index, its first leaf, and its number of leaves. */
struct tdma_block {
	u32 index;
	u32 start;
	u32 span;
};

static struct tdma_block root_of(const struct tdma_buddy *buddy)
{
	return (struct tdma_block){ 1, 0, buddy->leaves };
}

static struct tdma_block left_of(struct tdma_block block)
{
	return (struct tdma_block){ 2 * block.index, block.start, block.span / 2 };
}

static struct tdma_block right_of(struct tdma_block block)
{
	u32 half = block.span / 2;

	return (struct tdma_block){ 2 * block.index + 1, block.start + half, half };
}

static bool all_free(const struct tdma_buddy *buddy, struct tdma_block block)
{
	return buddy->nodes[block.index].longest == block.span;
}

static bool all_taken(const struct tdma_buddy *buddy, struct tdma_block block)
{
	return !buddy->nodes[block.index].longest;
}

static void fill(struct tdma_buddy *buddy, struct tdma_block block, bool free)
{
	u32 run = free ? block.span : 0;

	/* A span is 2^order, so it is also the block's bit in @orders. */
	buddy->nodes[block.index] = (struct tdma_buddy_node){ run, run, run, run };
}

static void update_from_children(struct tdma_buddy *buddy, struct tdma_block block)
{
	const struct tdma_buddy_node *left = &buddy->nodes[left_of(block).index];
	const struct tdma_buddy_node *right = &buddy->nodes[right_of(block).index];
	struct tdma_buddy_node *node = &buddy->nodes[block.index];
	u32 inside = max(left->longest, right->longest);
	u32 half = block.span / 2;

	node->longest = max(inside, left->trailing + right->leading);
	node->leading = left->leading + (left->leading == half ? right->leading : 0);
	node->trailing = right->trailing + (right->trailing == half ? left->trailing : 0);
	node->orders = all_free(buddy, block) ? block.span : left->orders | right->orders;
}

static void mark(struct tdma_buddy *buddy, struct tdma_block block, u32 start, u32 end, bool free)
{
	if (end <= block.start || start >= block.start + block.span)
		return;
	if (start <= block.start && end >= block.start + block.span) {
		fill(buddy, block, free);
		return;
	}
	if (all_free(buddy, block) || all_taken(buddy, block)) {
		fill(buddy, left_of(block), all_free(buddy, block));
		fill(buddy, right_of(block), all_free(buddy, block));
	}
	mark(buddy, left_of(block), start, end, free);
	mark(buddy, right_of(block), start, end, free);
	update_from_children(buddy, block);
}

/*
 * Move *from up to the first leaf at which @count free ones start. Blocks are
 * visited from left to right, and every leaf from *from up to the one being
 * visited is free.
 */
static bool seek_run(const struct tdma_buddy *buddy, struct tdma_block block, u32 count, u32 *from)
{
	const struct tdma_buddy_node *node = &buddy->nodes[block.index];
	u32 end = block.start + block.span;

	if (end <= *from)
		return false;
	if (all_free(buddy, block))
		return end - *from >= count;
	if (block.start >= *from && block.start - *from + node->leading >= count)
		return true;
	if (node->longest < count) {
		*from = max(*from, end - node->trailing);
		return false;
	}
	return seek_run(buddy, left_of(block), count, from) ||
	       seek_run(buddy, right_of(block), count, from);
}

/* With @align of 1 this searches once. Otherwise, again after each misaligned run. */
static bool find_lowest_run(const struct tdma_buddy *buddy, u32 count, u64 align, u32 *first)
{
	u64 offset = tdma_buddy_align_up(buddy, 0, align);

	while (offset + count <= buddy->size) {
		u32 leaf = buddy->skew + offset;

		if (!seek_run(buddy, root_of(buddy), count, &leaf))
			return false;
		*first = leaf - buddy->skew;
		offset = tdma_buddy_align_up(buddy, *first, align);
		if (offset == *first)
			return true;
	}
	return false;
}

static bool find_smallest_buddy(const struct tdma_buddy *buddy, u64 span, u32 *first)
{
	struct tdma_block block = root_of(buddy);
	u32 orders = buddy->nodes[block.index].orders & ~(span - 1);
	u32 smallest = orders & -orders;

	if (!smallest)
		return false;
	while (block.span > smallest) {
		bool go_left = buddy->nodes[left_of(block).index].orders & smallest;

		block = go_left ? left_of(block) : right_of(block);
	}
	*first = block.start - buddy->skew;
	return true;
}

static void count_blocks(const struct tdma_buddy *buddy, struct tdma_block block, u32 start,
			 u32 end, u32 *blocks)
{
	if (end <= block.start || start >= block.start + block.span || all_taken(buddy, block))
		return;
	if (all_free(buddy, block)) {
		blocks[ilog2(block.span)] += block.start >= start;
		return;
	}
	count_blocks(buddy, left_of(block), start, end, blocks);
	count_blocks(buddy, right_of(block), start, end, blocks);
}

/* The skew can put offset 0 anywhere in the left half, so there are twice as many leaves. */
u32 tdma_buddy_nodes_needed(u32 size)
{
	return 4 * roundup_pow_of_two(size);
}

/* Start with everything free. @nodes need not be initialised. */
void tdma_buddy_init(struct tdma_buddy *buddy, struct tdma_buddy_node *nodes, u64 base, u32 size)
{
	buddy->nodes = nodes;
	buddy->base = base;
	buddy->size = size;
	buddy->leaves = tdma_buddy_nodes_needed(size) / 2;
	buddy->skew = base & (buddy->leaves / 2 - 1);
	fill(buddy, root_of(buddy), false);
	tdma_buddy_give(buddy, 0, size);
}

/*
 * Find @count free granules at a physical multiple of @align, a power of two.
 * Fail only if there are none. If the larger of @count and @align is a power of
 * two, prefer the smallest buddy of at least that size. Otherwise, or if there is
 * no such buddy, use the lowest run, which may cross buddies.
 */
bool tdma_buddy_find(const struct tdma_buddy *buddy, u32 count, u64 align, u32 *first)
{
	u64 span = max_t(u64, count, align);

	if (is_power_of_2(span) && find_smallest_buddy(buddy, span, first))
		return true;
	return find_lowest_run(buddy, count, align, first);
}

bool tdma_buddy_is_free(const struct tdma_buddy *buddy, u32 first, u32 count)
{
	u32 leaf = buddy->skew + first;

	return seek_run(buddy, root_of(buddy), count, &leaf) && leaf == buddy->skew + first;
}

void tdma_buddy_take(struct tdma_buddy *buddy, u32 first, u32 count)
{
	mark(buddy, root_of(buddy), buddy->skew + first, buddy->skew + first + count, false);
}

void tdma_buddy_give(struct tdma_buddy *buddy, u32 first, u32 count)
{
	mark(buddy, root_of(buddy), buddy->skew + first, buddy->skew + first + count, true);
}

u32 tdma_buddy_longest(const struct tdma_buddy *buddy)
{
	return buddy->nodes[root_of(buddy).index].longest;
}

/* Add to @blocks the number of buddies of each order that start in the given range. */
void tdma_buddy_count_blocks(const struct tdma_buddy *buddy, u32 first, u32 count,
			     u32 blocks[TDMA_BUDDY_ORDERS])
{
	u32 start = buddy->skew + first;

	count_blocks(buddy, root_of(buddy), start, start + count, blocks);
}

/* Round @offset up to a physical multiple of @align. The result may lie beyond the pool. */
u64 tdma_buddy_align_up(const struct tdma_buddy *buddy, u64 offset, u64 align)
{
	return round_up(buddy->base + offset, align) - buddy->base;
}

/*
 * The largest alignment of any address in the pool: the highest bit that differs
 * between the address before the pool and its last address.
 */
u64 tdma_buddy_max_align(const struct tdma_buddy *buddy)
{
	return 1ULL << ilog2((buddy->base - 1) ^ (buddy->base + buddy->size - 1));
}
