// SPDX-License-Identifier: GPL-2.0-only
/*
 * Programs that run while tdmactl changes the pools. The tests named any_library_* also run on the
 * release's library, from release/follow.sh.
 */
#include "lib_hooks.h"
#include "run_tdmactl.h"

TEST_F(fresh, any_library_follows_a_resize)
{
	struct tdma_allocator *a;
	void *kept, *large;

	EXPECT_RUNS("resize 0 8M");
	a = tdma_open(NULL);
	kept = alloc_filled(a, 3 * MIB, 7);
	ASSERT_NE(NULL, kept);
	EXPECT_FAILS(tdma_alloc(a, 16 * MIB, 0), ENOMEM, "exhausted");

	/* The kernel may have used the range meanwhile, which is no fault. */
	tdmactl("resize 0 32M");
	if (status && strstr(output, "its size is now"))
		SKIP(return, "the pool could not grow back");
	large = alloc_filled(a, 16 * MIB, 8);
	ASSERT_NE(NULL, large);
	EXPECT_EQ(0, tdma_free(large));

	/* This takes the granules that the library has only cached. */
	EXPECT_RUNS("resize 0 6M");
	EXPECT_FAILS(tdma_alloc(a, 16 * MIB, 0), ENOMEM, "exhausted");
	EXPECT_NE(NULL, alloc_filled(a, 100, 9));
	EXPECT_TRUE(all_bytes(kept, 3 * MIB, 7));
	EXPECT_EQ(0, tdma_check(a));
}

TEST_F(fresh, any_library_follows_a_scattered_pool)
{
	struct registry registry = {};
	struct tdma_allocator *a;
	void *kept, *large;
	uint64_t phys;

	EXPECT_RUNS("create size=2M max=128M layout=scattered");
	setenv("TDMA_DEVICE", "/dev/tdma2", 1);
	a = tdma_open(NULL);
	kept = alloc_filled(a, 100, 7);
	for (int round = 0; round < 2; round++) {
		large = tdma_calloc(a, 24, MIB);
		ASSERT_NE(NULL, large);
		EXPECT_TRUE(all_bytes(large, 24 * MIB, 0));
		EXPECT_EQ(-EOPNOTSUPP, tdma_phys_addr(large, &phys, NULL));
		EXPECT_EQ(0, tdma_free(memset(large, 8, 24 * MIB)));
		EXPECT_RUNS("resize 2 2M");
		EXPECT_EQ(2 * MIB, number_in("/sys/class/tdma/tdma2/total_bytes", ""));
	}
	EXPECT_TRUE(all_bytes(kept, 100, 7));

	a = open_hooked(&registry, 0);
	large = alloc_filled(a, 40 * MIB, 9);
	EXPECT_LE(40 * MIB, registry.bytes);
	EXPECT_EQ(0, tdma_free(large));
	close_empty(_metadata, a, 0);
	EXPECT_EQ(0, registry.bytes + registry.bad_calls);
}

TEST_F(fresh, messages_and_statistics_have_the_size_of_now)
{
	struct tdma_allocator *a = tdma_open(NULL);
	uint64_t phys;

	EXPECT_EQ(32 * MIB, stats_of(a).bytes_total);
	EXPECT_RUNS("resize 0 8M");
	EXPECT_FAILS(tdma_alloc(a, 16 * MIB, 0), ENOMEM, "8 MiB of 8 MiB free");
	EXPECT_EQ(8 * MIB, stats_of(a).bytes_total);
	EXPECT_FAILS(OPEN_WITH(.reserve = 16 * MIB), ENOMEM, "there is 8 MiB in all");

	EXPECT_RUNS("create size=0 max=64M layout=scattered");
	a = OPEN_WITH(.device = "/dev/tdma2");
	EXPECT_EQ(64 * MIB, stats_of(a).bytes_total);
	EXPECT_EQ(-EOPNOTSUPP, tdma_phys_addr(tdma_alloc(a, 1, 0), &phys, NULL));
	EXPECT_HAS(tdma_last_error(), "a scattered pool has no physical addresses");
}

TEST_F(fresh, a_pool_that_cannot_grow_says_so)
{
	if (sizeof(size_t) == 4)
		SKIP(return, "a window larger than the machine's memory needs 64 bits");
	EXPECT_RUNS("create size=0 max=1T layout=scattered");
	EXPECT_FAILS(tdma_alloc(OPEN_WITH(.device = "/dev/tdma2"), (size_t)(1ULL << 39), 0), ENOMEM,
		     "the pool cannot grow");
	EXPECT_HAS(tdmactl("why"), "so that the pool can grow");
}

static uint64_t size_of_nearest(uint32_t flags)
{
	struct tdma_allocator *a = OPEN_WITH(.near = TDMA_NEAR_THREAD, .flags = flags);
	uint64_t size = a ? stats_of(a).bytes_total : 0;

	tdma_close(a);
	return size;
}

TEST_F(fresh, listing_and_near_skip_gaps_and_near_knows_layouts)
{
	struct tdma_pool_info info = { .size = sizeof(info) };

	EXPECT_RUNS("-p 12 create size=6M");
	EXPECT_RUNS("-p 3 create size=2M max=64M layout=scattered");
	EXPECT_RUNS("destroy 0");
	EXPECT_RUNS("destroy 1");
	ASSERT_EQ(0, tdma_get_pool(0, &info));
	EXPECT_STREQ("/dev/tdma3", info.device);
	EXPECT_TRUE(info.flags == TDMA_POOL_SCATTERED && info.max_bytes == 64 * MIB);
	ASSERT_EQ(0, tdma_get_pool(1, &info));
	EXPECT_STREQ("/dev/tdma12", info.device);
	EXPECT_TRUE(!info.flags && info.max_bytes == 6 * MIB);
	EXPECT_EQ(-ENOENT, tdma_get_pool(2, &info));

	EXPECT_EQ(6 * MIB, size_of_nearest(0));
	EXPECT_EQ(64 * MIB, size_of_nearest(TDMA_OPEN_NEAR_SCATTERED));
	EXPECT_RUNS("destroy 12");
	EXPECT_FAILS(OPEN_WITH(.near = TDMA_NEAR_THREAD), ENOENT, "every pool is scattered");
	EXPECT_RUNS("destroy 3");
	EXPECT_FAILS(OPEN_WITH(.near = TDMA_NEAR_THREAD), ENOENT, "has no pool");
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
