// SPDX-License-Identifier: GPL-2.0-only
/*
 * Large pools, large buffers, many clients and many buffers. The runner fails on a soft lockup.
 * Growth is judged by doing a tenth of the work and then all of it, and comparing the cost of a
 * unit: quadratic growth would make that ten times as much.
 */
#include <sys/resource.h>
#include <tdma/tdma.h>

#include "genl.h"
#include "kmod_test.h"

#define GIB		(1024 * MIB)
#define MOST_GROWTH	3.0
#define TRIES		3

static double processor_ns(void)
{
	return (double)clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

struct cost {
	double ns;
	double bytes;
};

typedef struct cost work_fn(struct __test_metadata *_metadata, size_t units);

/* A busy host inflates a guest's times, so a result over the limit is measured again. */
static void expect_linear(struct __test_metadata *_metadata, work_fn *work, size_t units,
			  double most_bytes)
{
	struct cost few, all;

	for (int try = 0; try < TRIES; try++) {
		few = work(_metadata, units / 10);
		all = work(_metadata, units);
		if (all.ns / 10 <= MOST_GROWTH * few.ns)
			break;
	}
	TH_LOG("each of %zu: %.0f ns, %.0f bytes; each of %zu: %.0f ns, %.0f bytes", units / 10,
	       few.ns * 10 / units, few.bytes * 10 / units, units, all.ns / units,
	       all.bytes / units);
	EXPECT_TRUE(all.ns / 10 <= MOST_GROWTH * few.ns);
	EXPECT_TRUE(all.bytes / units <= most_bytes);
}

static bool is_clean(void)
{
	return sysfs_counter("free_bytes") == sysfs_counter("total_bytes") &&
	       !sysfs_counter("dirty_bytes");
}

/* Wait, so that no measurement includes zeroing what the last one freed. */
static void wait_until_clean(void)
{
	for (int round = 0; round < 20 && !EVENTUALLY(usleep(100000) || is_clean()); round++)
		;
}

static double kernel_bytes(void)
{
	return (number_in("/proc/meminfo", "Slab:") +
		number_in("/proc/meminfo", "VmallocUsed:")) * 1024.0;
}

/* Allocate one run of @granules, touch each, and free it. */
static struct cost use_one_run(struct __test_metadata *_metadata, size_t granules)
{
	struct client c = client_open();
	struct cost cost;

	wait_until_clean();
	cost = (struct cost){ -processor_ns(), -kernel_bytes() };
	ASSERT_EQ(0, grant_at(&c, 0, granules * GRANULE));
	for (size_t i = 0; i < granules; i++)
		ASSERT_EQ(0, c.window[i * GRANULE + i % GRANULE]++);
	cost.bytes += kernel_bytes();
	ASSERT_EQ(0, give_back(&c, 0, granules * GRANULE));
	cost.ns += processor_ns();
	client_close(&c);
	return cost;
}

FIXTURE(scale) {};

FIXTURE_SETUP(scale)
{
	if (sysfs_counter("total_bytes") < 5 * GIB)
		SKIP(return, "the pool is smaller than 5 GiB");
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 }));
}

FIXTURE_TEARDOWN_PARENT(scale)
{
	uint64_t total = sysfs_counter("total_bytes");

	EXPECT_TRUE(EVENTUALLY(sysfs_counter("largest_free_bytes") == total));
}

/* Each takes a granule and touches it; then they are listed, and closed. */
static struct cost use_clients(struct __test_metadata *_metadata, size_t count)
{
	struct client *clients = calloc(count, sizeof(*clients));
	struct cost cost;

	wait_until_clean();
	cost = (struct cost){ -processor_ns(), -kernel_bytes() };
	for (size_t i = 0; i < count; i++) {
		int64_t at;

		clients[i] = client_open();
		at = grant(&clients[i], GRANULE);
		ASSERT_LE(0, at);
		ASSERT_EQ(0, clients[i].window[at]++);
	}
	cost.bytes += kernel_bytes();
	EXPECT_EQ(count, sysfs_counter("clients"));
	EXPECT_EQ(count, genl_dump(TDMA_CMD_GET_CLIENTS, NULL, NULL));
	for (size_t i = 0; i < count; i++)
		client_close(&clients[i]);
	cost.ns += processor_ns();
	free(clients);
	return cost;
}

TEST_F_TIMEOUT(scale, a_thousand_clients, 900)
{
	expect_linear(_metadata, use_clients, 1000, 16 * KIB);
}

static double own_bytes(void)
{
	return number_in("/proc/self/status", "RssAnon:") * 1024.0;
}

/* The bytes are the library's bookkeeping, and whatever it takes of the pool beyond the buffers. */
static struct cost use_small_buffers(struct __test_metadata *_metadata, size_t count)
{
	size_t **buffers = shared_memory(count * sizeof(*buffers)), asked = 0;
	struct tdma_allocator *a = tdma_open(NULL);
	struct cost cost;

	wait_until_clean();
	cost = (struct cost){ -processor_ns(), -own_bytes() };
	for (size_t i = 0; i < count; i++) {
		size_t size = 64 * (1 + i % 4);

		buffers[i] = tdma_alloc(a, size, 0);
		ASSERT_NE(NULL, buffers[i]);
		*buffers[i] = i;
		asked += size;
	}
	cost.bytes += own_bytes() + sysfs_counter("used_bytes") - asked;
	/* A stride that is prime to the count visits each buffer once, out of address order. */
	for (size_t i = 0, at = 0; i < count; i++, at = (at + 7919) % count) {
		ASSERT_EQ(at, *buffers[at]);
		ASSERT_EQ(0, tdma_free(buffers[at]));
	}
	tdma_close(a);
	cost.ns += processor_ns();
	munmap(buffers, count * sizeof(*buffers));
	return cost;
}

TEST_F_TIMEOUT(scale, a_million_small_buffers, 900)
{
	expect_linear(_metadata, use_small_buffers, 1000000, 32);
}

TEST_F_TIMEOUT(scale, a_buffer_over_4_gib, 900)
{
	struct tdma_allocator *a = tdma_open(NULL);
	size_t size = 4 * GIB + 3 * MIB, left;
	char *buffer = tdma_alloc(a, size, 0);
	uint64_t first, last;

	ASSERT_NE(NULL, buffer)
		TH_LOG("%s", tdma_last_error());
	EXPECT_EQ(size, tdma_requested_size(buffer));
	EXPECT_EQ(0, tdma_phys_addr(buffer, &first, &left));
	EXPECT_EQ(size, left);
	EXPECT_EQ(0, tdma_phys_addr(buffer + size - 1, &last, &left));
	EXPECT_EQ(first + size - 1, last);
	EXPECT_EQ(last, pagemap_phys(buffer + size - 1));
	EXPECT_TRUE(is_contiguous(buffer, 4 * GIB + GRANULE));
	buffer[4 * GIB] = 1;
	EXPECT_EQ(0, buffer[0]);
	EXPECT_EQ(0, tdma_free(buffer));
	tdma_close(a);
}

TEST_F_TIMEOUT(scale, an_export_over_4_gib, 900)
{
	struct client c = client_open();
	size_t size = 4 * GIB + GRANULE;
	int dmabuf;

	ASSERT_EQ(GRANULE, grant_at(&c, GRANULE, size));
	c.window[size] = 9;
	dmabuf = export_at(&c, GRANULE, size);
	EXPECT_EQ(size, lseek(dmabuf, 0, SEEK_END));
	ASSERT_EQ(0, give_back(&c, GRANULE, size));
	EXPECT_EQ(-1, peek(c.window + size));
	EXPECT_EQ(size, sysfs_counter("exported_bytes"));
	EXPECT_EQ(9, peek(map_shared(dmabuf, PAGE, 4 * GIB)));
}

TEST_F_TIMEOUT(scale, the_whole_of_a_16_gib_pool, 1200)
{
	if (sysfs_counter("total_bytes") < 16 * GIB)
		SKIP(return, "the pool is smaller; this needs 18 GiB of free memory on the host");
	expect_linear(_metadata, use_one_run, 16 * GIB / GRANULE, 256);
}

TEST_HARNESS_MAIN
