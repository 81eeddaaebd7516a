// SPDX-License-Identifier: GPL-2.0-only
/* Memory that the caller supplies, and the process-wide default allocator. */
#include "lib_test.h"

struct provider_state {
	struct tdma_grant ranges[16];
	size_t given_bytes, budget, misalign;
	int bad_calls;
};

static void *supply(void *context, size_t length, size_t align)
{
	struct provider_state *state = context;
	struct tdma_grant *slot = state->ranges;

	state->bad_calls += !length || length % GRANULE || !align || align % GRANULE;
	while (slot < state->ranges + ARRAY_SIZE(state->ranges) && slot->base)
		slot++;
	if (slot == state->ranges + ARRAY_SIZE(state->ranges) ||
	    length > state->budget - state->given_bytes ||
	    posix_memalign(&slot->cookie, align, length + state->misalign))
		return NULL;

	slot->base = memset((char *)slot->cookie + state->misalign, 0xdd, length);
	slot->length = length;
	state->given_bytes += length;
	return slot->base;
}

static void take_back(void *context, void *base, size_t length)
{
	struct provider_state *state = context;

	for (size_t i = 0; i < ARRAY_SIZE(state->ranges); i++) {
		if (state->ranges[i].base == base && state->ranges[i].length == length) {
			/* The provider may write to it again, so ASan must not object. */
			((char *)base)[length - 1] = 0;
			free(state->ranges[i].cookie);
			state->ranges[i].base = NULL;
			state->given_bytes -= length;
			return;
		}
	}
	state->bad_calls++;
}

static bool lies_in_one_range(const struct provider_state *state, const char *buffer, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(state->ranges); i++) {
		const struct tdma_grant *range = &state->ranges[i];

		if (range->base && overlap(range->base, range->length, buffer, 1))
			return overlap(range->base, range->length, buffer + size - 1, 1);
	}
	return false;
}

FIXTURE(provider) {
	struct provider_state state;
	struct tdma_allocator *a;
};

FIXTURE_SETUP(provider)
{
	struct tdma_provider provider = { supply, take_back, &self->state };

	self->state.budget = 32 * MIB;
	self->a = OPEN_WITH(.provider = &provider);
	ASSERT_NE(NULL, self->a);
}

FIXTURE_TEARDOWN(provider)
{
	if (self->a)
		close_empty(_metadata, self->a, 0);
	EXPECT_EQ(0, self->state.given_bytes);
	EXPECT_EQ(0, self->state.bad_calls);
}

TEST_F(provider, serves_every_buffer_and_is_not_taken_for_zeroed)
{
	void *buffers[SAMPLE_COUNT];
	uint64_t phys;

	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		buffers[i] = tdma_calloc(self->a, 1, sample_sizes[i]);
		ASSERT_TRUE(lies_in_one_range(&self->state, buffers[i], sample_sizes[i]));
		EXPECT_TRUE(all_bytes(buffers[i], sample_sizes[i], 0));
		EXPECT_TRUE(tdma_owns(self->a, (char *)buffers[i] + sample_sizes[i] - 1));
		EXPECT_EQ(-EOPNOTSUPP, tdma_phys_addr(buffers[i], &phys, NULL));
	}
	EXPECT_EQ(self->state.given_bytes, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(0, stats_of(self->a).bytes_total);
	EXPECT_EQ(0, free_all(buffers, SAMPLE_COUNT));
}

TEST_F(provider, is_asked_for_large_alignments)
{
	void *buffer = tdma_alloc(self->a, 100, 16 * MIB);

	EXPECT_NE(NULL, buffer);
	EXPECT_EQ(0, (uintptr_t)buffer % (16 * MIB));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(provider, gets_unused_memory_back_before_a_request_fails)
{
	void *buffer;

	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 100, 0)));
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 20 * MIB, 0)));
	buffer = tdma_alloc(self->a, 32 * MIB, 0);
	EXPECT_NE(NULL, buffer);
	EXPECT_FAILS(tdma_alloc(self->a, 1, 0), ENOMEM, "provider");
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(provider, gets_misaligned_memory_back_unused)
{
	self->state.misalign = 4 * KIB;
	EXPECT_FAILS(tdma_alloc(self->a, 100, 0), EINVAL, "align");
}

TEST_F(provider, can_replace_the_default_while_its_buffers_live)
{
	struct tdma_allocator *old = tdma_default(), *now;
	void *before = alloc_filled(old, 1000, 1), *after;

	ASSERT_NE(NULL, before);
	now = tdma_default();
	EXPECT_EQ(old, now);
	tdma_close(now);

	tdma_set_default(self->a);
	tdma_close(self->a);
	self->a = NULL;
	now = tdma_default();
	after = alloc_filled(now, 1000, 2);
	EXPECT_TRUE(lies_in_one_range(&self->state, after, 1000));
	EXPECT_TRUE(tdma_owns(old, before));
	EXPECT_EQ(0, tdma_free(tdma_alloc(old, MIB, 0)));
	tdma_close(old);
	tdma_close(now);

	tdma_set_default(NULL);
	EXPECT_TRUE(all_bytes(before, 1000, 1));
	EXPECT_TRUE(all_bytes(after, 1000, 2));
	EXPECT_EQ(0, tdma_free(before));
	EXPECT_EQ(0, tdma_free(after));
}

TEST_F(lib, the_default_is_opened_again_after_a_failure)
{
	struct tdma_allocator *a;

	setenv("TDMA_DEBUG", "maybe", 1);
	EXPECT_FAILS(tdma_default(), EINVAL, "TDMA_DEBUG");
	unsetenv("TDMA_DEBUG");
	a = tdma_default();
	ASSERT_NE(NULL, a);
	tdma_set_default(a);
	tdma_set_default(NULL);
	close_empty(_metadata, a, 0);
}

static void *supply_context(void *context, size_t length, size_t align)
{
	return context;
}

static void keep(void *context, void *base, size_t length)
{
}

TEST(memory_that_another_allocator_has_is_refused)
{
	char *memory = aligned_alloc(GRANULE, 2 * GRANULE);
	struct tdma_provider upper = { supply_context, keep, memory + GRANULE };
	struct tdma_provider both = { supply_context, keep, memory };
	struct tdma_allocator *first = OPEN_WITH(.provider = &upper);
	struct tdma_allocator *second = OPEN_WITH(.provider = &both);
	void *buffer = tdma_alloc(first, GRANULE, 0);

	EXPECT_FAILS(tdma_alloc(second, 2 * GRANULE, 0), EINVAL, "belong to a tdma allocator");
	EXPECT_TRUE(tdma_owns(first, buffer));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, first, 0);

	/* The refusal has left nothing behind. */
	buffer = tdma_alloc(second, 2 * GRANULE, 0);
	EXPECT_TRUE(buffer == memory && !tdma_free(buffer));
	close_empty(_metadata, second, 0);
	free(memory);
}

TEST_HARNESS_MAIN
