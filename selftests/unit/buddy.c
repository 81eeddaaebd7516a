// SPDX-License-Identifier: GPL-2.0-only
/* The module's buddy against an array of booleans, checked after each step. TDMA_SEED varies it. */
#include "common_test.h"

#include "../../kmod/buddy.c" /* NOLINT(bugprone-suspicious-include) */

FIXTURE(buddy) {
	struct tdma_buddy buddy;
	bool taken[512];
	uint64_t seed;
};

FIXTURE_VARIANT(buddy) {
	u64 base;
	u32 size;
};

FIXTURE_VARIANT_ADD(buddy, one) { 77, 1 };
FIXTURE_VARIANT_ADD(buddy, aligned) { 512, 64 };
FIXTURE_VARIANT_ADD(buddy, skewed) { 1021, 64 };
FIXTURE_VARIANT_ADD(buddy, odd) { 4090, 37 };
FIXTURE_VARIANT_ADD(buddy, high) { (1ULL << 31) - 100, 512 };

FIXTURE_SETUP(buddy)
{
	size_t bytes = tdma_buddy_nodes_needed(variant->size) * sizeof(struct tdma_buddy_node);
	struct tdma_buddy_node *nodes = malloc(bytes);

	ASSERT_NE(NULL, nodes);
	tdma_buddy_init(&self->buddy, memset(nodes, 0xee, bytes), variant->base, variant->size);
	self->seed = strtoull(getenv("TDMA_SEED") ?: "1", NULL, 0);
}

FIXTURE_TEARDOWN(buddy)
{
	free(self->buddy.nodes);
}

static u32 model_run_at(const FIXTURE_DATA(buddy) *self, u32 first)
{
	u32 end = first;

	while (end < self->buddy.size && !self->taken[end])
		end++;
	return end - first;
}

/* Returns the pool's size if there is none. */
static u32 model_lowest_fit(const FIXTURE_DATA(buddy) *self, u32 count, u64 align)
{
	u32 first = 0;

	while (first < self->buddy.size &&
	       ((self->buddy.base + first) % align || model_run_at(self, first) < count))
		first++;
	return first;
}

/* The free buddy that starts at @first, if the one before has ended there. */
static u32 model_buddy_at(const FIXTURE_DATA(buddy) *self, u32 first)
{
	u32 run = model_run_at(self, first), span = !!run;

	while (span && 2 * span <= run && (self->buddy.base + first) % (2ULL * span) == 0)
		span *= 2;
	return span;
}

/* The start of the lowest of the smallest free buddies that have @span, or the pool's size. */
static u32 model_smallest_buddy(const FIXTURE_DATA(buddy) *self, u64 span)
{
	u32 best = self->buddy.size, best_span = ~0U;

	for (u32 at = 0, here; at < self->buddy.size; at += here ?: 1) {
		here = model_buddy_at(self, at);
		if (here >= span && here < best_span) {
			best = at;
			best_span = here;
		}
	}
	return best;
}

static void check_against_model(struct __test_metadata *_metadata, FIXTURE_DATA(buddy) *self)
{
	u32 blocks[TDMA_BUDDY_ORDERS] = {}, expected[TDMA_BUDDY_ORDERS] = {};
	u32 longest = 0;

	for (u32 at = 0, span; at < self->buddy.size; at += span ?: 1) {
		span = model_buddy_at(self, at);
		if (span)
			expected[ilog2(span)]++;
		longest = max(longest, model_run_at(self, at));
		ASSERT_EQ(!!span, tdma_buddy_is_free(&self->buddy, at, model_run_at(self, at) ?: 1));
	}
	tdma_buddy_count_blocks(&self->buddy, blocks);
	ASSERT_EQ(0, memcmp(expected, blocks, sizeof(blocks)));
	ASSERT_EQ(longest, tdma_buddy_longest(&self->buddy));
}

static void take(FIXTURE_DATA(buddy) *self, u32 first, u32 count)
{
	tdma_buddy_take(&self->buddy, first, count);
	memset(self->taken + first, true, count);
}

static void find_and_take(struct __test_metadata *_metadata, FIXTURE_DATA(buddy) *self, u32 count,
			  u64 align)
{
	u32 none = self->buddy.size, expected = none, first;
	u64 span = max(count, align);

	if (is_power_of_2(span))
		expected = model_smallest_buddy(self, span);
	if (expected == none)
		expected = model_lowest_fit(self, count, align);

	ASSERT_EQ(expected != none, tdma_buddy_find(&self->buddy, count, align, &first));
	if (expected == none)
		return;
	ASSERT_EQ(expected, first);
	take(self, first, count);
}

static void give_up_to(FIXTURE_DATA(buddy) *self, u32 first, u32 most)
{
	u32 count = 0;

	while (count < most && first + count < self->buddy.size && self->taken[first + count])
		self->taken[first + count++] = false;
	if (count)
		tdma_buddy_give(&self->buddy, first, count);
}

TEST_F(buddy, random_steps_agree_with_the_model)
{
	for (int step = 0; step < 20000; step++) {
		u32 bound = 1U << next_random(&self->seed) % (ilog2(variant->size) + 2);
		u32 count = next_random(&self->seed) % bound % variant->size + 1;
		u32 first = next_random(&self->seed) % (variant->size - count + 1);
		bool is_free = model_run_at(self, first) >= count;

		ASSERT_EQ(is_free, tdma_buddy_is_free(&self->buddy, first, count));
		switch (next_random(&self->seed) % 8) {
		case 0:
			find_and_take(_metadata, self, count, 1);
			break;
		case 1:
			find_and_take(_metadata, self, count, 1ULL << next_random(&self->seed) % 13);
			break;
		case 2:
			if (is_free)
				take(self, first, count);
			break;
		default:
			give_up_to(self, first, count);
		}
		check_against_model(_metadata, self);
	}
}

TEST_F(buddy, the_best_alignment_is_that_of_the_best_address)
{
	u64 best = 1;
	u32 first;

	for (u64 address = variant->base; address < variant->base + variant->size; address++)
		best = max(best, address & -address);
	EXPECT_EQ(best, tdma_buddy_max_align(&self->buddy));
	ASSERT_TRUE(tdma_buddy_find(&self->buddy, 1, best, &first));
	EXPECT_EQ(0, (variant->base + first) % best);
	EXPECT_FALSE(tdma_buddy_find(&self->buddy, 1, 2 * best, &first));
}

TEST_HARNESS_MAIN
