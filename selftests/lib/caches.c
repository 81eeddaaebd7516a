// SPDX-License-Identifier: GPL-2.0-only
/* The documented bounds on a thread's cache, and on how far it can inflate the peak. */
#include "lib_test.h"

#define CACHE_CAP (4 * MIB)

TEST_F(lib, a_cache_holds_no_more_than_its_cap)
{
	void *large = tdma_alloc(self->a, 20 * MIB, 0), *buffers[100];
	uint64_t most = 0;

	for (size_t size = 64; size <= 32 * KIB; size += size < 512 ? 64 : size / 8) {
		ASSERT_EQ(100, alloc_until_full(self->a, size, buffers, 100));
		most = stats_of(self->a).bytes_in_use;
		EXPECT_EQ(0, free_all(buffers, 100));
	}
	/* The peak counts what is cached, so it shows how much that is. */
	EXPECT_LE(most, stats_of(self->a).peak_bytes_in_use);
	EXPECT_GE(most + CACHE_CAP, stats_of(self->a).peak_bytes_in_use);
	EXPECT_EQ(0, tdma_free(large));
}

TEST_F(lib, the_first_buffer_of_a_size_leaves_the_peak_exact)
{
	void *buffers[] = { tdma_alloc(self->a, 256, 0), tdma_alloc(self->a, 4096, 0) };

	EXPECT_EQ(256 + 4096, stats_of(self->a).peak_bytes_in_use);
	EXPECT_EQ(0, free_all(buffers, 2));
}

static void ignore(void *context, const struct tdma_event *event)
{
}

TEST_F(lib, a_reporter_makes_the_peak_exact)
{
	void *buffers[100];

	EXPECT_EQ(0, tdma_set_reporter(self->a, ignore, NULL));
	for (size_t size = 512; size; size -= 64)
		EXPECT_EQ(0, free_all(buffers, alloc_until_full(self->a, size, buffers, 100)));
	EXPECT_EQ(100 * 512, stats_of(self->a).peak_bytes_in_use);
}

TEST_F(lib, a_thread_may_alternate_between_allocators)
{
	struct tdma_allocator *both[] = { self->a, tdma_open(NULL) };
	void *buffers[64] = { 0 };
	uint64_t seed = 9;

	for (int round = 0; round < 4000; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];

		ASSERT_EQ(0, tdma_free(*slot));
		*slot = tdma_alloc(both[round % 2], random_size(&seed, 10), 0);
		ASSERT_TRUE(tdma_owns(both[round % 2], *slot));
	}
	EXPECT_EQ(2000, stats_of(both[1]).allocations);
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, both[1], 0);
}

/* The last blocks to be freed are one from each granule, few enough to fit in the cache. */
TEST_F(lib, a_few_cached_blocks_do_not_keep_many_granules)
{
	static void *buffers[SMALL_POOL / KIB];
	size_t count = alloc_until_full(self->a, KIB, buffers, ARRAY_SIZE(buffers));

	ASSERT_EQ(ARRAY_SIZE(buffers), count);
	for (int last = 0; last < 2; last++)
		for (size_t i = 0; i < count; i++)
			if (((uintptr_t)buffers[i] % GRANULE == 0) == last)
				ASSERT_EQ(0, tdma_free(buffers[i]));
	buffers[0] = tdma_alloc_flags(self->a, 8 * MIB, 0, TDMA_ALLOC_NO_RETRY);
	EXPECT_NE(NULL, buffers[0]);
	EXPECT_EQ(0, tdma_free(buffers[0]));
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
