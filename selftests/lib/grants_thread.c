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

static struct tdma_allocator *open_counted(struct driver *driver, size_t pool)
{
	return OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = pool,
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
	EXPECT_FAILS(tdma_alloc(a, 64 * MIB, 0), ENOMEM, "48 MiB of 128 MiB free");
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
