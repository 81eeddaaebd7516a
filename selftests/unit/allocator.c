// SPDX-License-Identifier: GPL-2.0-only
/*
 * The allocator over a model of the kernel, which takes idle granules between
 * any two calls and shares its pool with another client; and over a malloc()
 * that fails.
 */
#include "api/open.h"
#include "core/buffer.h"
#include "failing_malloc.h"
#include "fake_pool.h"

#define LIVE 40

static struct tdma_allocator *open_pool(struct pool *pool)
{
	return tdma_open_backend(NULL, init_pool(pool));
}

/* No granule that a buffer touches is idle. With only large buffers, all the others are. */
static bool bitmap_is_right(const struct pool *pool, void *const *buffers, bool only_large)
{
	bool touched[GRANULES] = {};

	for (size_t i = 0; i < LIVE; i++) {
		size_t start = (uintptr_t)buffers[i] - pool->backend.base;
		size_t end = start + tdma_allocated_size(buffers[i]);

		for (size_t at = align_down(start, GRANULE); buffers[i] && at < end; at += GRANULE)
			touched[at / GRANULE] = true;
	}
	for (size_t i = 0; i < GRANULES; i++) {
		bool safe = pool->holders[i] == LIBRARY && !is_idle(pool, i);

		if (touched[i] ? !safe : only_large && safe)
			return false;
	}
	return true;
}

static void replace(struct tdma_allocator *a, void **slot, uint64_t *seed, size_t smallest)
{
	size_t size = smallest + next_random(seed) % ((size_t)2 << next_random(seed) % 23);
	size_t align = next_random(seed) % 8 ? 0 : 64 << next_random(seed) % 18;

	tdma_free(*slot);
	*slot = tdma_alloc_flags(a, size, align, next_random(seed) % 16 ? 0 : TDMA_ALLOC_EXCLUSIVE);
	if (next_random(seed) % 200 == 0)
		tdma_trim(a);
}

static void race_other_client(struct __test_metadata *_metadata, size_t smallest)
{
	struct tdma_stats stats = { .size = sizeof(stats) };
	void *buffers[LIVE] = {};
	uint64_t seed = smallest + 1;
	struct pool pool;
	struct tdma_allocator *a = open_pool(&pool);

	for (int step = 1; step <= 3000; step++) {
		for (int i = 0; i < 8; i++)
			run_other_client(&pool, &seed);
		replace(a, &buffers[next_random(&seed) % LIVE], &seed, smallest);
		ASSERT_TRUE(bitmap_is_right(&pool, buffers, smallest > TDMA_SMALL_MAX));
		if (step % 20)
			continue;
		ASSERT_EQ(0, tdma_check(a) ?: tdma_get_stats(a, &stats));
		ASSERT_EQ(count_held(&pool) * GRANULE, stats.bytes_reserved);
	}
	tdma_close(a);
	for (size_t i = 0; i < LIVE; i++)
		EXPECT_EQ(0, tdma_free(buffers[i]));
	EXPECT_EQ(0, count_held(&pool));
	EXPECT_EQ(0, pool.bad_calls);
}

TEST(exactly_the_unused_granules_are_on_offer)
{
	race_other_client(_metadata, TDMA_SMALL_MAX + 1);
}

TEST(no_granule_with_a_small_buffer_is_on_offer)
{
	race_other_client(_metadata, 0);
}

static bool at_once(void *context)
{
	return true;
}

TEST(any_malloc_may_fail)
{
	struct pool pool;

	for (long nth = 1; mallocs_left <= 0; nth++) {
		struct tdma_allocator *a;
		void *buffers[LIVE] = {};
		uint64_t seed = 1;

		mallocs_left = nth;
		a = open_pool(&pool);
		for (size_t i = 0; a && i < LIVE; i++) {
			run_other_client(&pool, &seed);
			replace(a, &buffers[i], &seed, 0);
			ASSERT_TRUE(buffers[i] || errno == ENOMEM);
			if (i % 4 == 0 && tdma_buffer_id(buffers[i]))
				tdma_add_fence(buffers[i], at_once, NULL);
		}
		ASSERT_TRUE(a ? !tdma_check(a) : errno == ENOMEM)
			TH_LOG("malloc %ld: %s", nth, tdma_last_error());
		for (size_t i = 0; i < LIVE; i++)
			ASSERT_EQ(0, tdma_free(buffers[i]));
		tdma_close(a);
		ASSERT_EQ(0, count_held(&pool) + pool.bad_calls)
			TH_LOG("malloc %ld", nth);
	}
}

/* The allocator stays open: it could not be trusted to close. */
static void expect_damage_noticed(struct __test_metadata *_metadata, size_t size, bool by_free)
{
	static struct pool pools[4], *next = pools;
	struct tdma_allocator *a = open_pool(next++);
	void *ptr = tdma_alloc(a, size, 0);
	struct tdma_buffer buffer;

	ASSERT_TRUE(tdma_buffer_id(ptr) && tdma_buffer_lock(ptr, &buffer));
	if (buffer.slab)
		buffer.slab->nr_blocks--;
	else
		buffer.extent->requested++;
	tdma_allocator_unlock(a);
	if (by_free)
		EXPECT_EQ(-EINVAL, tdma_free(ptr));
	EXPECT_EQ(-EUCLEAN, tdma_check(a));
	EXPECT_HAS(tdma_last_error(), "bookkeeping");
}

TEST(guards_notice_a_write_to_the_bookkeeping)
{
	for (int i = 0; i < 4; i++)
		expect_damage_noticed(_metadata, i % 2 ? 100 : MIB, i / 2);
}

TEST(size_classes_keep_alignment_and_divide_exactly)
{
	tdma_classes_init();
	for (size_t size = 1; size <= TDMA_SMALL_MAX; size++) {
		size_t block = tdma_class_sizes[tdma_class_of(size)];

		ASSERT_LE(size, block);
		ASSERT_LE(block, max_size(size + 63, size + size / 4));
		ASSERT_EQ(0, block % (size & -size));
	}
	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		uint32_t block = tdma_class_sizes[class];
		struct tdma_slab slab = { .reciprocal = tdma_slab_reciprocal(block) };

		for (uintptr_t at = 0; at < 128 * KIB; at++) {
			uint64_t quotient = tdma_slab_divide(&slab, at);

			ASSERT_EQ(at / block, quotient >> 32);
			ASSERT_EQ(at % block == 0, (uint32_t)quotient < slab.reciprocal);
		}
	}
}

TEST_HARNESS_MAIN
