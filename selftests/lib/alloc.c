// SPDX-License-Identifier: GPL-2.0-only
/* Allocating and freeing, with good and bad arguments. */
#include "lib_test.h"

TEST_F(lib, buffers_are_aligned_apart_and_wholly_usable)
{
	void *buffers[3 * SAMPLE_COUNT];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = tdma_alloc(self->a, sample_sizes[i / 3], 0);
		ASSERT_NE(NULL, buffers[i]);
		EXPECT_EQ(0, (uintptr_t)buffers[i] % 64);
		EXPECT_EQ(sample_sizes[i / 3], tdma_requested_size(buffers[i]));
		EXPECT_LE(sample_sizes[i / 3], tdma_allocated_size(buffers[i]));
		memset(buffers[i], i + 1, tdma_allocated_size(buffers[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		EXPECT_TRUE(all_bytes(buffers[i], tdma_allocated_size(buffers[i]), i + 1));
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
}

TEST_F(lib, every_alignment_is_kept)
{
	static const size_t sizes[] = { 0, 100, 5000, 100 * KIB, 3 * MIB };
	void *buffers[3];

	for (size_t align = 1; align <= 8 * MIB; align *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			for (size_t n = 0; n < ARRAY_SIZE(buffers); n++) {
				buffers[n] = tdma_alloc(self->a, sizes[i], align);
				ASSERT_NE(NULL, buffers[n]);
				EXPECT_EQ(0, (uintptr_t)buffers[n] % (align < 64 ? 64 : align));
				EXPECT_EQ(sizes[i], tdma_requested_size(buffers[n]));
			}
			EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
		}
	}
}

TEST_F(lib, large_buffers_are_not_rounded_to_a_power_of_two)
{
	void *buffer = tdma_alloc(self->a, 8 * MIB + 512 * KIB, 0);

	EXPECT_EQ(8 * MIB + 512 * KIB, tdma_allocated_size(buffer));
	EXPECT_EQ(10 * MIB, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, small_buffers_do_not_part_the_space_of_large_ones)
{
	void *small[8], *large[8];

	if (stats_of(self->a).bytes_total < 128 * MIB)
		SKIP(return, "a pool under 128 MiB has no granules to spare for this");
	for (size_t i = 0; i < 8; i++) {
		large[i] = tdma_alloc(self->a, 3 * MIB, 0);
		small[i] = tdma_alloc(self->a, 64 << i, 0);
	}
	EXPECT_EQ(0, free_all(large, 8));
	EXPECT_LE(24 * MIB, stats_of(self->a).largest_free_block);
	EXPECT_EQ(0, free_all(small, 8));
}

TEST_F(lib, empty_buffers_are_unique)
{
	void *buffers[200];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = tdma_alloc_flags(self->a, 0, 0, i < 2 ? TDMA_ALLOC_EXCLUSIVE : 0);
		ASSERT_NE(NULL, buffers[i]);
		EXPECT_EQ(0, tdma_requested_size(buffers[i]));
		EXPECT_TRUE(tdma_owns(self->a, buffers[i]));
		for (size_t earlier = 0; earlier < i; earlier++)
			EXPECT_NE(buffers[earlier], buffers[i]);
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
}

TEST_F(lib, recycled_memory_is_zeroed_on_request)
{
	for (size_t i = 0; i < 2 * SAMPLE_COUNT; i++) {
		size_t size = sample_sizes[i / 2];
		void *buffer = alloc_filled(self->a, size, 0xff);

		EXPECT_EQ(0, tdma_free(buffer));
		buffer = i % 2 ? tdma_calloc(self->a, size, 1) :
				 tdma_alloc_flags(self->a, size, 0, TDMA_ALLOC_ZERO);
		ASSERT_NE(NULL, buffer);
		EXPECT_TRUE(all_bytes(buffer, size, 0));
		EXPECT_EQ(0, tdma_free(buffer));
	}
}

TEST_F(lib, zeroing_covers_a_buffer_that_is_part_fresh_and_part_recycled)
{
	void *buffers[16] = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < 400; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];
		size_t size = random_size(&seed, 22);

		EXPECT_EQ(0, tdma_free(*slot));
		if (round % 50 == 0)
			tdma_trim(self->a);
		*slot = tdma_calloc(self->a, 1, size);
		ASSERT_NE(NULL, *slot);
		ASSERT_TRUE(all_bytes(*slot, size, 0));
		memset(*slot, 0xff, tdma_allocated_size(*slot));
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
}

TEST_F(lib, an_exclusive_buffer_has_its_granules_to_itself)
{
	void *before = tdma_alloc(self->a, 100 * KIB, 0);
	void *exclusive = tdma_alloc_flags(self->a, GRANULE + 1, 0, TDMA_ALLOC_EXCLUSIVE);
	void *after = tdma_alloc(self->a, GRANULE - 4 * KIB, 0);
	uint64_t reserved = stats_of(self->a).bytes_reserved;

	ASSERT_TRUE(before && exclusive && after);
	EXPECT_EQ(0, (uintptr_t)exclusive % GRANULE);
	EXPECT_EQ(GRANULE + 1, tdma_requested_size(exclusive));
	EXPECT_FALSE(overlap(exclusive, 2 * GRANULE, before, 100 * KIB));
	EXPECT_FALSE(overlap(exclusive, 2 * GRANULE, after, GRANULE - 4 * KIB));

	EXPECT_EQ(0, tdma_free(exclusive));
	EXPECT_EQ(reserved - 2 * GRANULE, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(0, tdma_free(before));
	EXPECT_EQ(0, tdma_free(after));
}

TEST_F(lib, arrays_are_checked_for_overflow)
{
	const size_t root = (size_t)1 << (4 * sizeof(size_t));
	void *array = tdma_alloc_array(self->a, 1000, 12, 256);
	void *empty = tdma_alloc_array(self->a, SIZE_MAX, 0, 0);

	EXPECT_EQ(12000, tdma_requested_size(array));
	EXPECT_EQ(0, (uintptr_t)array % 256);
	EXPECT_NE(NULL, empty);
	EXPECT_FAILS(tdma_alloc_array(self->a, root, root, 0), EOVERFLOW, "");
	EXPECT_FAILS(tdma_alloc_array(self->a, SIZE_MAX / 2 + 2, 2, 0), EOVERFLOW, "");
	EXPECT_FAILS(tdma_calloc(self->a, 2, SIZE_MAX / 2 + 2), EOVERFLOW, "");
	EXPECT_EQ(0, tdma_free(array));
	EXPECT_EQ(0, tdma_free(empty));
}

TEST_F(lib, sizes_that_wrap_when_rounded_are_too_large)
{
	static const size_t below_max[] = { 0, 62, 63, 64, 4095, GRANULE, SIZE_MAX / 2 };

	for (size_t i = 0; i < ARRAY_SIZE(below_max); i++) {
		size_t size = SIZE_MAX - below_max[i];

		EXPECT_FAILS(tdma_alloc(self->a, size, 0), ENOMEM, "too large");
		EXPECT_FAILS(tdma_alloc(self->a, size, 4 * MIB), ENOMEM, "too large");
		EXPECT_FAILS(tdma_alloc_flags(self->a, size, 0, TDMA_ALLOC_EXCLUSIVE), ENOMEM,
			     "too large");
	}
	EXPECT_EQ(0, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(0, stats_of(self->a).allocations);
}

TEST_F(lib, bad_arguments_are_refused_cold_and_warm)
{
	for (int warm = 0; warm < 2; warm++) {
		EXPECT_FAILS(tdma_alloc(self->a, 64, 3), EINVAL, "3");
		EXPECT_FAILS(tdma_alloc(self->a, 64, 48), EINVAL, "48");
		EXPECT_FAILS(tdma_alloc(self->a, 64, 96), EINVAL, "96");
		EXPECT_FAILS(tdma_alloc(self->a, 4 * MIB, 3 * MIB), EINVAL, "align");
		EXPECT_FAILS(tdma_alloc(self->a, 64, SIZE_MAX), EINVAL, "align");
		EXPECT_FAILS(tdma_alloc(self->a, 64, SIZE_MAX / 2 + 1), EINVAL, "align");
		EXPECT_FAILS(tdma_alloc_flags(self->a, 64, 0, 1 << 3), EOPNOTSUPP, "flag");
		EXPECT_FAILS(tdma_alloc_flags(self->a, 64, 0, 1U << 31), EOPNOTSUPP, "flag");
		EXPECT_FAILS(tdma_alloc_wait(self->a, 64, 0, 1U << 31, -1), EOPNOTSUPP, "flag");
		EXPECT_FAILS(tdma_alloc(NULL, 64, 0), EINVAL, "allocator");
		EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 64, 0)));
	}
	EXPECT_EQ(2, stats_of(self->a).allocations);
}

TEST_F(lib, a_double_free_is_refused)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		void *first = tdma_alloc(self->a, sample_sizes[i], 0);
		void *second = tdma_alloc(self->a, sample_sizes[i], 0);

		EXPECT_EQ(0, tdma_free(first));
		EXPECT_EQ(-EINVAL, tdma_free(first));
		EXPECT_EQ(0, tdma_free(second));
		EXPECT_EQ(-EINVAL, tdma_free(first));
		EXPECT_EQ(0, tdma_trim(self->a));
		EXPECT_EQ(-EINVAL, tdma_free(first));
		EXPECT_EQ(-EINVAL, tdma_free(second));
	}
}

TEST_F(lib, a_foreign_free_is_refused)
{
	void *from_malloc = malloc(64);
	char on_stack[64];

	EXPECT_EQ(0, tdma_free(NULL));
	EXPECT_EQ(-EINVAL, tdma_free(from_malloc));
	EXPECT_EQ(-EINVAL, tdma_free(on_stack));
	EXPECT_EQ(-EINVAL, tdma_free(self->a));
	EXPECT_EQ(-EINVAL, tdma_free((void *)64));
	EXPECT_EQ(-EINVAL, tdma_free((void *)-64));
	free(from_malloc);
}

TEST_F(lib, no_address_near_a_buffer_frees_it)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		char *buffer = tdma_alloc(self->a, sample_sizes[i], 0);

		for (uintptr_t step = 1; step <= 64 * MIB; step *= 2) {
			EXPECT_EQ(-EINVAL, tdma_free((void *)((uintptr_t)buffer + step)));
			EXPECT_EQ(-EINVAL, tdma_free((void *)((uintptr_t)buffer - step)));
		}
		EXPECT_EQ(-EINVAL, tdma_free(buffer + tdma_allocated_size(buffer)));
		EXPECT_EQ(0, tdma_free(buffer));
	}
}

TEST_F(lib, buffers_outlive_their_closed_allocator)
{
	void *buffers[SAMPLE_COUNT];

	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		buffers[i] = alloc_filled(self->a, sample_sizes[i], i + 1);
	tdma_close(self->a);
	self->a = NULL;

	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		ASSERT_EQ(sample_sizes[i], tdma_requested_size(buffers[i]));
		EXPECT_TRUE(all_bytes(buffers[i], sample_sizes[i], i + 1));
		EXPECT_EQ(0, tdma_free(buffers[i]));
	}
	EXPECT_EQ(SAMPLE_COUNT, free_all(buffers, SAMPLE_COUNT));
}

TEST_F(lib, trim_gives_back_what_was_freed_and_nothing_else)
{
	void *kept = alloc_filled(self->a, GRANULE, 0x5a);
	uint64_t used = pool_counter("used_bytes");
	void *buffer = tdma_alloc(self->a, 48 * MIB, 0);

	ASSERT_TRUE(kept && buffer);
	EXPECT_EQ(50 * MIB, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(on_device() ? used + 48 * MIB : 0, pool_counter("used_bytes"));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(self->a));
	EXPECT_EQ(GRANULE, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(used, pool_counter("used_bytes"));
	EXPECT_TRUE(all_bytes(kept, GRANULE, 0x5a));
	EXPECT_EQ(0, tdma_free(kept));
}

TEST_HARNESS_MAIN
