// SPDX-License-Identifier: GPL-2.0-only
/* The debug mode's red zones and poison. */
#include "lib_test.h"

/* Write without ASan noticing, as a device does. */
__attribute__((no_sanitize_address, noinline)) static void flip(char *byte)
{
	*byte ^= 0x55;
}

__attribute__((no_sanitize_address, noinline)) static char peek(const char *byte)
{
	return *byte;
}

TEST_F(lib, honest_use_passes_the_check)
{
	struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_DEBUG);
	void *buffers[16] = { 0 };
	uint64_t seed = 3;

	for (int round = 0; round < 300; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];
		size_t size = random_size(&seed, 19), align = 64 << next_random(&seed) % 8;

		if (round % 2) {
			*slot = tdma_realloc(a, *slot, size, align);
		} else {
			EXPECT_EQ(0, tdma_free(*slot));
			*slot = tdma_alloc_flags(a, size, align, TDMA_ALLOC_ZERO);
			ASSERT_TRUE(*slot && all_bytes(*slot, size, 0));
		}
		ASSERT_NE(NULL, *slot);
		EXPECT_EQ(0, (uintptr_t)*slot % align);
		memset(*slot, 0xff, tdma_allocated_size(*slot));
	}
	EXPECT_EQ(0, tdma_check(a));
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, a, 0);
}

TEST(an_overrun_by_one_byte_is_found_before_and_after_the_free)
{
	setenv("TDMA_DEBUG", "1", 1);
	for (size_t i = 0; i < 2 * SAMPLE_COUNT; i++) {
		struct tdma_allocator *a = tdma_open(NULL);
		char *buffer = tdma_alloc(a, sample_sizes[i / 2], 0), address[32];

		ASSERT_NE(NULL, buffer);
		snprintf(address, sizeof(address), "%p", buffer);
		flip(buffer + sample_sizes[i / 2]);
		if (i % 2)
			tdma_free(buffer);
		EXPECT_EQ(-EUCLEAN, tdma_check(a));
		EXPECT_HAS(tdma_last_error(), "red zone");
		EXPECT_HAS(tdma_last_error(), address);
		tdma_free(buffer);
		tdma_close(a);
	}
}

TEST(a_write_after_free_is_found_before_and_after_reuse)
{
	for (size_t i = 0; i < 2 * SAMPLE_COUNT; i++) {
		struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_DEBUG);
		size_t size = sample_sizes[i / 2];
		char *buffer = alloc_filled(a, size, 0x11), *next;

		ASSERT_NE(NULL, buffer);
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_NE(0x11, peek(buffer + size - 1));
		EXPECT_EQ(0, tdma_check(a));
		flip(buffer + size / 2);
		next = i % 2 ? tdma_alloc(a, size, 0) : NULL;
		EXPECT_EQ(-EUCLEAN, tdma_check(a));
		EXPECT_HAS(tdma_last_error(), "free");
		tdma_free(next);
		tdma_close(a);
	}
}

TEST_F(lib, a_device_may_use_a_fenced_buffer_after_its_free)
{
	struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_DEBUG);
	char *buffer = alloc_filled(a, 1000, 0x11);
	atomic_bool done = false;

	ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0x11, peek(buffer));
	flip(buffer + 500);
	EXPECT_EQ(0, tdma_check(a));
	done = true;
	close_empty(_metadata, a, 0);
}

__attribute__((no_sanitize_address, noinline)) static void scribble(uint64_t *words, size_t size)
{
	uint64_t seed = 4;

	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = next_random(&seed);
}

TEST_F(lib, a_wild_device_cannot_damage_the_heap)
{
	struct tdma_allocator *a = OPEN_WITH(.reserve = 4 * MIB);
	void *buffers[200] = { 0 };
	struct tdma_grant reserve;
	uint64_t seed = 5;

	for (int round = 0; round < 3000; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];

		ASSERT_EQ(0, tdma_free(*slot));
		*slot = tdma_alloc(a, random_size(&seed, 13), 0);
		ASSERT_EQ(0, tdma_find_grant(*slot, &reserve));
		if (round % 1000 == 500)
			scribble(reserve.base, reserve.length);
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, a, 4 * MIB);
}

TEST_HARNESS_MAIN
