// SPDX-License-Identifier: GPL-2.0-only
/* How much an allocator with hooks registers, and how often. No test here touches its buffers. */
#include "lib_test.h"

struct driver {
	size_t bytes, largest;
	size_t refuses_above;		/* with ENOMEM; 0 for never */
	int grants, releases;
};

static int count_grant(void *context, struct tdma_grant *grant)
{
	struct driver *driver = context;

	if (driver->refuses_above && grant->length > driver->refuses_above)
		return -ENOMEM;
	driver->bytes += grant->length;
	driver->largest = grant->length > driver->largest ? grant->length : driver->largest;
	driver->grants++;
	return 0;
}

static void count_release(void *context, const struct tdma_grant *grant)
{
	struct driver *driver = context;

	driver->bytes -= grant->length;
	driver->releases++;
}

/* On the module if its pool is large enough. One test must always ask for the same @pool. */
static struct tdma_allocator *open_counted(struct driver *driver, size_t pool)
{
	bool on_module = pool <= pool_counter("total_bytes");
	static bool occupied;

	if (on_module && !occupied)
		occupy_pool_above(pool);
	occupied = true;
	return OPEN_WITH(.backend = on_module ? TDMA_BACKEND_DEVICE : TDMA_BACKEND_HOST,
			 .host_size = pool,
			 .hooks = &(struct tdma_hooks){ count_grant, count_release, driver });
}

static size_t budget(size_t peak)
{
	return peak + peak / 4 + 32 * MIB;
}

TEST(grants_are_large_and_waste_little)
{
	static const size_t sizes[] = { MIB + 64, 2 * MIB + 64, 4 * MIB + 64, 9 * MIB };
	size_t total = sizeof(void *) > 4 && !getenv("TDMA_DEBUG") ? 1200 * MIB : 200 * MIB;
	static void *buffers[1200];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct driver driver = { 0 };
		struct tdma_allocator *a = open_counted(&driver, total + total / 4);
		size_t count = 0, sum = 0;

		while (sum < total) {
			buffers[count] = tdma_alloc(a, sizes[i], 0);
			ASSERT_NE(NULL, buffers[count++]);
			sum += sizes[i];
			ASSERT_GE(sum + sum / 10 + driver.largest + 2 * GRANULE, driver.bytes);
			if (sum >= 1024 * MIB)
				ASSERT_GE(sum / 100 * 112, driver.bytes);
		}
		EXPECT_GT(100, driver.grants);
		EXPECT_EQ(0, free_all(buffers, count));
		close_empty(_metadata, a, 0);
	}
}

TEST(forty_buffers_just_over_a_granule)
{
	struct driver driver = { 0 };
	struct tdma_allocator *a = open_counted(&driver, 512 * MIB);
	const size_t size = 2 * MIB + 64;
	void *buffers[40];

	ASSERT_EQ(40, alloc_until_full(a, size, buffers, 40));
	EXPECT_EQ(driver.bytes, stats_of(a).bytes_reserved);
	EXPECT_GE(44 * size + driver.largest, driver.bytes);
	EXPECT_EQ(0, free_all(buffers, 40));
	close_empty(_metadata, a, 0);
}

/* A block of a residual network widens its input, and has small buffers that live briefly. */
static size_t run_block(struct tdma_allocator *a, void **input, size_t size)
{
	void *middle = tdma_alloc(a, size / 4, 4 * KIB), *small = tdma_alloc(a, 1000, 4 * KIB);
	void *output = tdma_alloc(a, size, 4 * KIB);
	size_t failures = !middle + !small + !output;

	failures += free_all((void *[]){ small, middle, *input }, 3);
	*input = output;
	return failures;
}

static size_t run_pass(struct tdma_allocator *a, uint64_t seed)
{
	void *kept[6], *input = NULL;
	size_t failures = 0;

	for (size_t stage = 0; stage < ARRAY_SIZE(kept); stage++) {
		size_t size = 2 * MIB + next_random(&seed) % (30 * MIB);

		kept[stage] = tdma_alloc(a, size / 2, 4 * KIB);
		failures += !kept[stage];
		for (int block = 0; block < 3; block++)
			failures += run_block(a, &input, size);
	}
	return failures + !!tdma_free(input) + free_all(kept, ARRAY_SIZE(kept));
}

TEST(repeated_work_registers_nothing_after_the_third_pass)
{
	if (getenv("TDMA_DEBUG"))
		SKIP(return, "debug mode would poison tens of gigabytes");
	for (uint64_t seed = 1; seed <= (on_device() ? 3 : 100); seed++) {
		struct driver driver = { 0 };
		struct tdma_allocator *a = open_counted(&driver, 512 * MIB);

		for (int pass = 0; pass < 8; pass++) {
			if (pass == 3)
				driver.grants = 0;
			ASSERT_EQ(0, run_pass(a, seed));
		}
		EXPECT_EQ(0, driver.grants)
			TH_LOG("with the seed %ju", (uintmax_t)seed);
		close_empty(_metadata, a, 0);
	}
}

TEST(what_stays_registered_follows_the_peak)
{
	struct driver driver = { 0 };
	struct tdma_allocator *a = open_counted(&driver, 512 * MIB);

	for (size_t size = MIB; size <= 42 * MIB; size += MIB) {
		void *buffer = tdma_alloc(a, size, 0);

		ASSERT_NE(NULL, buffer);
		EXPECT_EQ(0, tdma_free(buffer));
		ASSERT_GE(budget(size), driver.bytes);
	}
	if (pool_counter("total_bytes") >= 512 * MIB)
		EXPECT_LE(512 * MIB - budget(42 * MIB), pool_counter("free_bytes"));
	close_empty(_metadata, a, 0);
}

TEST(a_free_releases_what_is_over_the_budget_since_the_trim)
{
	struct driver driver = { 0 };
	struct tdma_allocator *a = open_counted(&driver, 256 * MIB);
	void *buffers[8];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = tdma_alloc(a, 20 * MIB, 0);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		ASSERT_EQ(buffers[i], tdma_realloc(a, buffers[i], MIB, 0));
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(160 * MIB, driver.bytes);
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	EXPECT_GE(budget(8 * MIB), driver.bytes);
	close_empty(_metadata, a, 0);
}

TEST(free_neighbours_are_registered_again_as_one)
{
	struct driver driver = { 0 };
	struct tdma_allocator *a = open_counted(&driver, 256 * MIB);
	void *buffers[] = { tdma_alloc(a, 8 * MIB, 0), tdma_alloc(a, 8 * MIB, 0) };

	EXPECT_EQ(0, free_all(buffers, 2));
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 16 * MIB, 0)));
	EXPECT_EQ(16 * MIB, driver.bytes);
	close_empty(_metadata, a, 0);
}

TEST(a_small_buffer_does_not_pin_a_large_grant)
{
	static const size_t sizes[] = { 100, 40000, MIB, 20 * MIB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct driver driver = { 0 };
		struct tdma_allocator *a = open_counted(&driver, 512 * MIB);
		void *buffers[2];

		EXPECT_EQ(0, tdma_free(tdma_alloc(a, 300 * MIB, 0)));
		buffers[0] = tdma_alloc(a, sizes[i], 0);
		buffers[1] = tdma_alloc(a, 302 * MIB, 0);
		EXPECT_TRUE(buffers[0] && buffers[1]);
		EXPECT_EQ(0, free_all(buffers, 2));
		close_empty(_metadata, a, 0);
	}
}

static void *wait_for_half(void *a)
{
	return tdma_alloc_wait(a, 64 * MIB, 0, 0, -1);
}

TEST(a_request_that_cannot_succeed_releases_nothing)
{
	struct driver driver = { 0 };
	struct tdma_allocator *a = open_counted(&driver, 128 * MIB);
	void *buffer = tdma_alloc(a, 80 * MIB, 0);
	pthread_t thread;

	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 16 * MIB, 0)));
	EXPECT_FAILS(tdma_alloc(a, 64 * MIB, 0), ENOMEM, "with 48 MiB of");
	ASSERT_EQ(0, pthread_create(&thread, NULL, wait_for_half, a));
	for (int round = 0; round < 100; round++) {
		EXPECT_EQ(0, tdma_free(tdma_alloc(a, 16 * MIB, 0)));
		usleep(1000);
	}
	EXPECT_EQ(2, driver.grants);
	EXPECT_EQ(0, tdma_free(buffer));
	pthread_join(thread, &buffer);
	EXPECT_NE(NULL, buffer);
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
}

TEST(a_refused_speculation_falls_back_and_leaves_no_message)
{
	struct driver driver = { .refuses_above = 4 * MIB };
	struct tdma_allocator *a = open_counted(&driver, 128 * MIB);
	void *buffers[20];

	ASSERT_EQ(20, alloc_until_full(a, 2 * MIB + 64, buffers, 20));
	EXPECT_STREQ("", tdma_last_error());
	EXPECT_FAILS(tdma_alloc(a, 5 * MIB, 0), ENOMEM, "hook");
	EXPECT_EQ(0, free_all(buffers, 20));
	close_empty(_metadata, a, 0);
}

static void *free_later(void *buffer)
{
	usleep(50000);
	tdma_free(buffer);
	return NULL;
}

TEST(a_wait_that_succeeds_leaves_no_message)
{
	struct driver driver = { 0 };
	struct tdma_allocator *a = open_counted(&driver, 96 * MIB);
	pthread_t thread;
	void *buffer;

	ASSERT_EQ(0, pthread_create(&thread, NULL, free_later, tdma_alloc(a, 64 * MIB, 0)));
	buffer = wait_for_half(a);
	pthread_join(thread, NULL);
	EXPECT_NE(NULL, buffer);
	EXPECT_STREQ("", tdma_last_error());
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
}

TEST_HARNESS_MAIN
