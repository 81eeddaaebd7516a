// SPDX-License-Identifier: GPL-2.0-only
/* Running out of memory: what the library tries before it fails, and its error messages. */
#include "lib_test.h"

TEST(no_failure_leaves_no_sentence)
{
	EXPECT_STREQ("", tdma_last_error());
}

TEST_F(lib, too_large)
{
	size_t total = stats_of(self->a).bytes_total;

	EXPECT_FAILS(tdma_alloc(self->a, total + 1, 0), ENOMEM, "too large");
}

TEST_F(lib, exhausted)
{
	void *most = tdma_alloc(self->a, 58 * MIB, 0);

	ASSERT_NE(NULL, most);
	EXPECT_FAILS(tdma_alloc(self->a, 10 * MIB, 0), ENOMEM, "exhausted");
	EXPECT_HAS(tdma_last_error(), "10 MiB");
	EXPECT_HAS(tdma_last_error(), "6 MiB");
	EXPECT_EQ(0, tdma_free(most));
}

TEST_F(lib, fragmented)
{
	void *buffers[16];

	ASSERT_EQ(16, alloc_until_full(self->a, 4 * MIB, buffers, 16));
	for (size_t i = 0; i < 16; i++) {
		if ((uintptr_t)buffers[i] / (4 * MIB) % 2) {
			EXPECT_EQ(0, tdma_free(buffers[i]));
			buffers[i] = NULL;
		}
	}
	EXPECT_FAILS(tdma_alloc(self->a, 6 * MIB, 0), ENOSPC, "fragmented");
	EXPECT_HAS(tdma_last_error(), "6 MiB");
	EXPECT_HAS(tdma_last_error(), "32 MiB");
	EXPECT_HAS(tdma_last_error(), "4 MiB");
	EXPECT_EQ(0, free_all(buffers, 16));
}

TEST_F(lib, over_the_limit)
{
	void *buffer = tdma_alloc(self->a, 5 * MIB, 0);

	EXPECT_EQ(0, tdma_set_limit(self->a, 7 * MIB));
	EXPECT_FAILS(tdma_alloc(self->a, 3 * MIB, 0), EDQUOT, "limit");
	EXPECT_HAS(tdma_last_error(), "3 MiB");
	EXPECT_HAS(tdma_last_error(), "5 MiB");
	EXPECT_HAS(tdma_last_error(), "7 MiB");
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, held_by_fences_which_only_a_retry_collects)
{
	void *buffer = tdma_alloc(self->a, 48 * MIB, 0);
	atomic_bool done = false;

	ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_FAILS(tdma_alloc(self->a, 40 * MIB, 0), ENOMEM, "fences");
	EXPECT_HAS(tdma_last_error(), "48 MiB");

	done = true;
	EXPECT_FAILS(tdma_alloc_flags(self->a, 40 * MIB, 0, TDMA_ALLOC_NO_RETRY), ENOMEM, "");
	buffer = tdma_alloc(self->a, 40 * MIB, 0);
	EXPECT_NE(NULL, buffer);
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, no_retry_still_takes_free_memory)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		void *buffer = tdma_alloc_flags(self->a, sample_sizes[i], 0, TDMA_ALLOC_NO_RETRY);

		EXPECT_NE(NULL, buffer);
		EXPECT_EQ(0, tdma_free(buffer));
	}
}

TEST_F(lib, the_pool_fills_to_the_brim_and_merges_again)
{
	static const size_t sizes[] = { 4 * KIB, 256 * KIB, MIB, 8 * MIB };
	static void *buffers[SMALL_POOL / (4 * KIB) + 1];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t count = alloc_until_full(self->a, sizes[i], buffers, ARRAY_SIZE(buffers));

		EXPECT_EQ(ENOMEM, errno);
		EXPECT_EQ(SMALL_POOL / sizes[i], count);
		EXPECT_EQ(0, free_all(buffers, count));

		buffers[0] = tdma_alloc(self->a, SMALL_POOL, 0);
		EXPECT_NE(NULL, buffers[0]);
		EXPECT_EQ(0, tdma_free(buffers[0]));
	}
}

TEST_F(lib, a_small_buffer_fits_in_the_last_gap)
{
	void *most = tdma_alloc(self->a, SMALL_POOL - 4 * KIB, 0);
	void *last = tdma_alloc(self->a, 1000, 0);

	EXPECT_NE(NULL, most);
	EXPECT_NE(NULL, last);
	EXPECT_EQ(0, tdma_free(most));
	EXPECT_EQ(0, tdma_free(last));
}

/* If each were rounded up to whole granules, only four would fit. */
TEST_F(lib, odd_sizes_share_granules)
{
	void *buffers[6];

	ASSERT_EQ(5, alloc_until_full(self->a, 12 * MIB + 768 * KIB, buffers, 6));
	EXPECT_EQ(0, free_all(buffers, 5));
}

TEST(a_heap_with_many_small_holes_grows_above_them)
{
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = 192 * MIB);
	void *granules[80];
	char *large;

	for (size_t i = 0; i < ARRAY_SIZE(granules); i++)
		granules[i] = tdma_alloc_flags(a, 1, 0, TDMA_ALLOC_EXCLUSIVE);
	for (size_t i = 0; i < ARRAY_SIZE(granules); i += 2) {
		EXPECT_EQ(0, tdma_free(granules[i]));
		granules[i] = NULL;
	}
	large = tdma_alloc(a, 2 * GRANULE, 0);
	EXPECT_GT((uintptr_t)large, (uintptr_t)granules[ARRAY_SIZE(granules) - 1]);
	EXPECT_EQ(42 * GRANULE, stats_of(a).bytes_reserved);
	EXPECT_EQ(0, tdma_free(large));
	EXPECT_EQ(0, free_all(granules, ARRAY_SIZE(granules)));
	close_empty(_metadata, a, 0);
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
