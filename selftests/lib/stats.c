// SPDX-License-Identifier: GPL-2.0-only
/* Statistics and the byte limit. */
#include "lib_test.h"

TEST_F(lib, a_new_allocator_holds_nothing)
{
	struct tdma_stats stats = stats_of(self->a);

	EXPECT_TRUE(all_bytes(&stats.allocations, offsetof(struct tdma_stats, bytes_total) -
			      offsetof(struct tdma_stats, allocations), 0));
	EXPECT_EQ(on_device() ? pool_counter("total_bytes") : SMALL_POOL, stats.bytes_total);
	EXPECT_LT(0, stats.bookkeeping_bytes);
}

TEST_F(lib, the_counters_follow_every_call)
{
	uint64_t in_use = 0, largest = 0, seed = 2;
	void *buffers[32] = { 0 };

	for (uint64_t count = 1; count <= 1000; count++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];
		struct tdma_stats stats;

		in_use -= tdma_allocated_size(*slot);
		EXPECT_EQ(0, tdma_free(*slot));
		*slot = tdma_alloc(self->a, random_size(&seed, 22), 0);
		in_use += tdma_allocated_size(*slot);
		if (largest < tdma_allocated_size(*slot))
			largest = tdma_allocated_size(*slot);

		stats = stats_of(self->a);
		ASSERT_EQ(count, stats.allocations);
		ASSERT_EQ(in_use, stats.bytes_in_use);
		ASSERT_EQ(largest, stats.largest_allocation);
		ASSERT_LE(in_use, stats.peak_bytes_in_use);
		ASSERT_LE(in_use + stats.largest_free_block, stats.bytes_reserved);
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
}

TEST_F(lib, the_peak_outlasts_its_buffers_until_cleared)
{
	void *kept = tdma_alloc(self->a, 3 * MIB, 0);
	struct tdma_stats stats;

	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 9 * MIB, 0)));
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 4 * MIB, 0)));
	stats = stats_of(self->a);
	EXPECT_EQ(3, stats.allocations);
	EXPECT_EQ(12 * MIB, stats.peak_bytes_in_use);
	EXPECT_EQ(9 * MIB, stats.largest_allocation);

	EXPECT_EQ(0, tdma_clear_stats(self->a));
	stats = stats_of(self->a);
	EXPECT_EQ(0, stats.allocations);
	EXPECT_EQ(3 * MIB, stats.bytes_in_use);
	EXPECT_EQ(3 * MIB, stats.peak_bytes_in_use);
	EXPECT_EQ(0, stats.largest_allocation);
	EXPECT_EQ(0, tdma_free(kept));
}

TEST_F(lib, warm_allocations_count_after_clearing)
{
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 256, 0)));
	EXPECT_EQ(0, tdma_clear_stats(self->a));
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 256, 0)));
	EXPECT_EQ(1, stats_of(self->a).allocations);
	EXPECT_EQ(256, stats_of(self->a).largest_allocation);
}

TEST_F(lib, the_largest_free_block_is_the_largest_that_fits)
{
	struct tdma_allocator *a = OPEN_WITH(.reserve = 16 * MIB);
	void *buffers[4];

	ASSERT_EQ(4, alloc_until_full(a, 4 * MIB, buffers, 4));
	EXPECT_EQ(0, stats_of(a).largest_free_block);
	EXPECT_EQ(0, tdma_free(buffers[0]));
	EXPECT_EQ(0, tdma_free(buffers[2]));
	EXPECT_EQ(4 * MIB, stats_of(a).largest_free_block);
	EXPECT_EQ(0, tdma_free(buffers[1]));
	EXPECT_EQ(12 * MIB, stats_of(a).largest_free_block);
	EXPECT_EQ(0, tdma_free(buffers[3]));
	close_empty(_metadata, a, 16 * MIB);
}

TEST_F(lib, stats_are_filled_as_far_as_their_size_goes)
{
	struct tdma_stats stats;

	memset(&stats, 0xff, sizeof(stats));
	stats.size = offsetof(struct tdma_stats, bytes_in_use);
	EXPECT_EQ(0, tdma_get_stats(self->a, &stats));
	EXPECT_EQ(offsetof(struct tdma_stats, bytes_in_use), stats.size);
	EXPECT_EQ(0, stats.allocations);
	EXPECT_EQ(UINT64_MAX, stats.bytes_in_use);

	stats.size = 0;
	EXPECT_EQ(-EINVAL, tdma_get_stats(self->a, &stats));
	EXPECT_EQ(-EINVAL, tdma_get_stats(self->a, NULL));
}

TEST_F(lib, the_limit_is_exact_for_small_and_large_buffers)
{
	static const size_t sizes[] = { 256, 64 * KIB, 4 * MIB };
	void *buffers[9];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		/* Blocks in the thread's cache must count against the limit too. */
		EXPECT_EQ(0, tdma_set_limit(self->a, 0));
		EXPECT_EQ(0, free_all(buffers, alloc_until_full(self->a, sizes[i], buffers, 9)));

		EXPECT_EQ(0, tdma_set_limit(self->a, 8 * sizes[i]));
		EXPECT_EQ(8 * sizes[i], stats_of(self->a).bytes_limit);
		ASSERT_EQ(8, alloc_until_full(self->a, sizes[i], buffers, 9));
		EXPECT_FAILS(tdma_alloc(self->a, 1, 0), EDQUOT, "limit");
		EXPECT_EQ(0, tdma_free(buffers[0]));
		buffers[0] = tdma_alloc(self->a, sizes[i], 0);
		EXPECT_NE(NULL, buffers[0]);
		EXPECT_EQ(0, free_all(buffers, 8));
	}
}

TEST_F(lib, lowering_the_limit_spares_live_buffers)
{
	void *buffer = alloc_filled(self->a, 3 * MIB, 1);

	EXPECT_EQ(0, tdma_set_limit(self->a, MIB));
	EXPECT_FAILS(tdma_alloc(self->a, 64, 0), EDQUOT, "limit");
	EXPECT_TRUE(all_bytes(buffer, 3 * MIB, 1));
	EXPECT_EQ(0, tdma_free(buffer));

	buffer = tdma_alloc(self->a, MIB, 0);
	EXPECT_NE(NULL, buffer);
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST(a_null_allocator_is_refused)
{
	struct tdma_stats stats = { .size = sizeof(stats) };

	EXPECT_EQ(-EINVAL, tdma_get_stats(NULL, &stats));
	EXPECT_EQ(-EINVAL, tdma_clear_stats(NULL));
	EXPECT_EQ(-EINVAL, tdma_set_limit(NULL, 0));
	EXPECT_EQ(-EINVAL, tdma_trim(NULL));
	EXPECT_EQ(-EINVAL, tdma_check(NULL));
	EXPECT_EQ(-EINVAL, tdma_synchronize(NULL, 0));
	EXPECT_EQ(-EINVAL, tdma_detach(NULL));
	EXPECT_EQ(-EINVAL, tdma_set_reporter(NULL, NULL, NULL));
	EXPECT_EQ(-EINVAL, tdma_report_leaks(NULL, STDERR_FILENO));
	EXPECT_EQ(-EINVAL, tdma_record(NULL, NULL));
}

TEST_F(lib, a_buffer_from_the_threads_cache_can_be_the_largest)
{
	void *buffer = tdma_alloc(self->a, 4096, 0);

	EXPECT_EQ(0, tdma_clear_stats(self->a));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, stats_of(self->a).largest_allocation);
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 4096, 0)));
	EXPECT_EQ(4096, stats_of(self->a).largest_allocation);
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
