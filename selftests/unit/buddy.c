// SPDX-License-Identifier: GPL-2.0-only
/* The module's buddy against an array of booleans, checked after each step. TDMA_SEED varies it. */
#include "common_test.h"

#include "../../kmod/core/buddy.c" /* NOLINT(bugprone-suspicious-include) */

struct model {
	struct tdma_buddy buddy;
	bool taken[512];
};

FIXTURE(buddy) {
	struct model m;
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
	tdma_buddy_init(&self->m.buddy, memset(nodes, 0xee, bytes), variant->base, variant->size);
	self->seed = strtoull(getenv("TDMA_SEED") ?: "1", NULL, 0);
}

FIXTURE_TEARDOWN(buddy)
{
	free(self->m.buddy.nodes);
}

static u32 model_run_at(const struct model *m, u32 first)
{
	u32 end = first;

	while (end < m->buddy.size && !m->taken[end])
		end++;
	return end - first;
}

/* Returns the pool's size if there is none. */
static u32 model_lowest_fit(const struct model *m, u32 count, u64 align)
{
	u32 first = 0;

	while (first < m->buddy.size &&
	       ((m->buddy.base + first) % align || model_run_at(m, first) < count))
		first++;
	return first;
}

/* The free buddy that starts at @first, if the one before has ended there. */
static u32 model_buddy_at(const struct model *m, u32 first)
{
	u32 run = model_run_at(m, first), span = !!run;

	while (span && 2 * span <= run && (m->buddy.base + first) % (2ULL * span) == 0)
		span *= 2;
	return span;
}

/* The start of the lowest of the smallest free buddies that have @span, or the pool's size. */
static u32 model_smallest_buddy(const struct model *m, u64 span)
{
	u32 best = m->buddy.size, best_span = ~0U;

	for (u32 at = 0, here; at < m->buddy.size; at += here ?: 1) {
		here = model_buddy_at(m, at);
		if (here >= span && here < best_span) {
			best = at;
			best_span = here;
		}
	}
	return best;
}

static void check_against_model(struct __test_metadata *_metadata, struct model *m)
{
	u32 blocks[TDMA_BUDDY_ORDERS] = {}, expected[TDMA_BUDDY_ORDERS] = {};
	u32 longest = 0;

	for (u32 at = 0, span; at < m->buddy.size; at += span ?: 1) {
		span = model_buddy_at(m, at);
		if (span)
			expected[ilog2(span)]++;
		longest = max(longest, model_run_at(m, at));
		ASSERT_EQ(!!span, tdma_buddy_is_free(&m->buddy, at, model_run_at(m, at) ?: 1));
	}
	/* In pieces, so that a buddy which crosses two must count once. */
	for (u32 at = 0; at < m->buddy.size; at += 7)
		tdma_buddy_count_blocks(&m->buddy, at, 7, blocks);
	ASSERT_EQ(0, memcmp(expected, blocks, sizeof(blocks)));
	ASSERT_EQ(longest, tdma_buddy_longest(&m->buddy));
}

static void take(struct model *m, u32 first, u32 count)
{
	tdma_buddy_take(&m->buddy, first, count);
	memset(m->taken + first, true, count);
}

static void find_and_take(struct __test_metadata *_metadata, struct model *m, u32 count, u64 align)
{
	u32 none = m->buddy.size, expected = none, first;
	u64 span = max(count, align);

	if (is_power_of_2(span))
		expected = model_smallest_buddy(m, span);
	if (expected == none)
		expected = model_lowest_fit(m, count, align);

	ASSERT_EQ(expected != none, tdma_buddy_find(&m->buddy, count, align, &first));
	if (expected == none)
		return;
	ASSERT_EQ(expected, first);
	take(m, first, count);
}

static void give_up_to(struct model *m, u32 first, u32 most)
{
	u32 count = 0;

	while (count < most && first + count < m->buddy.size && m->taken[first + count])
		m->taken[first + count++] = false;
	if (count)
		tdma_buddy_give(&m->buddy, first, count);
}

TEST_F(buddy, random_steps_agree_with_the_model)
{
	for (int step = 0; step < 20000; step++) {
		u32 bound = 1U << next_random(&self->seed) % (ilog2(variant->size) + 2);
		u32 count = next_random(&self->seed) % bound % variant->size + 1;
		u32 first = next_random(&self->seed) % (variant->size - count + 1);
		u64 align = 1ULL << next_random(&self->seed) % 13;
		bool is_free = model_run_at(&self->m, first) >= count;

		ASSERT_EQ(is_free, tdma_buddy_is_free(&self->m.buddy, first, count));
		switch (next_random(&self->seed) % 8) {
		case 0:
			find_and_take(_metadata, &self->m, count, 1);
			break;
		case 1:
			find_and_take(_metadata, &self->m, count, align);
			break;
		case 2:
			if (is_free)
				take(&self->m, first, count);
			break;
		default:
			give_up_to(&self->m, first, count);
		}
		check_against_model(_metadata, &self->m);
	}
}

TEST_F(buddy, the_best_alignment_is_that_of_the_best_address)
{
	u64 best = 1;
	u32 first;

	for (u64 address = variant->base; address < variant->base + variant->size; address++)
		best = max(best, address & -address);
	EXPECT_EQ(best, tdma_buddy_max_align(&self->m.buddy));
	ASSERT_TRUE(tdma_buddy_find(&self->m.buddy, 1, best, &first));
	EXPECT_EQ(0, (variant->base + first) % best);
	EXPECT_FALSE(tdma_buddy_find(&self->m.buddy, 1, 2 * best, &first));
}

TEST_HARNESS_MAIN
