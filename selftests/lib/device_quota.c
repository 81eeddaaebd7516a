// SPDX-License-Identifier: GPL-2.0-only
/* The library under a cgroup's quota. */
#include "cgroups.h"
#include "lib_test.h"

FIXTURE(job) {
	struct tdma_allocator *a;
};

static struct tdma_allocator *open_device(void)
{
	return tdma_open(&(struct tdma_options){ .size = sizeof(struct tdma_options),
						 .backend = TDMA_BACKEND_DEVICE });
}

FIXTURE_SETUP(job)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "this changes the machine's cgroups");
	ASSERT_EQ(0, set_cgroup_quota("/job", 16 * MIB));
	enter_cgroup("/job/step");
	self->a = open_device();
	ASSERT_NE(NULL, self->a);
}

FIXTURE_TEARDOWN_PARENT(job)
{
	EXPECT_TRUE(!getenv("TDMA_KO") || remove_cgroup(""));
}

TEST_F(job, the_message_names_the_quota)
{
	const char *words = "over the quota of 16 MiB; 12 MiB is held by cgroup /tdma-test/job";
	int fd;

	ASSERT_NE(NULL, tdma_alloc(self->a, 12 * MIB, 0));
	EXPECT_FAILS(tdma_alloc(self->a, 6 * MIB, 0), EDQUOT, words);
	EXPECT_FAILS(tdma_alloc_shared(self->a, 6 * MIB, &fd), EDQUOT, words);
	EXPECT_FAILS(tdma_alloc_wait(self->a, 18 * MIB, 0, 0, -1), EDQUOT, words);
	EXPECT_NE(NULL, tdma_alloc(self->a, 4 * MIB, 0));

	ASSERT_EQ(0, set_cgroup_quota("/\033[1m\xff\x9b", 0));
	enter_cgroup("/\033[1m\xff\x9b");
	EXPECT_FAILS(tdma_alloc(open_device(), 1, 0), EDQUOT, "/tdma-test/\\x1b[1m\\xff\\x9b");
}

TEST_F(job, a_long_path_is_cut_and_the_sizes_stay)
{
	char path[101] = "/";

	memset(path + 1, 0xff, sizeof(path) - 2);
	ASSERT_EQ(0, set_cgroup_quota(path, 0));
	enter_cgroup(path);
	EXPECT_FAILS(tdma_alloc(open_device(), 1, 0), EDQUOT, "over the quota of 0 bytes");
	EXPECT_HAS(tdma_last_error(), "\\xff\\xff...");
}

TEST_F(job, each_call_over_the_quota_is_recorded_once)
{
	uint64_t before = pool_counter("failures");
	int fd;

	EXPECT_FAILS(tdma_alloc_wait(self->a, 18 * MIB, 0, 0, -1), EDQUOT, "quota");
	EXPECT_EQ(before + 1, pool_counter("failures"));
	EXPECT_FAILS(tdma_alloc_wait(self->a, 18 * MIB, 0, TDMA_ALLOC_EXCLUSIVE, 0), EDQUOT,
		     "quota");
	EXPECT_FAILS(tdma_alloc(self->a, 18 * MIB, 0), EDQUOT, "quota");
	EXPECT_FAILS(tdma_alloc_shared(self->a, 18 * MIB, &fd), EDQUOT, "quota");
	ASSERT_NE(NULL, tdma_alloc(self->a, 16 * MIB, 0));
	EXPECT_FAILS(tdma_alloc_wait(self->a, 1, 0, 0, 20), ETIMEDOUT, "quota");
	EXPECT_EQ(before + 5, pool_counter("failures"));
}

TEST_F(job, one_allocators_cache_does_not_starve_another)
{
	struct tdma_allocator *both[] = { self->a, open_device() };

	for (int round = 0; round < 6; round++) {
		char *buffer = alloc_filled(both[round % 2], 16 * MIB, round);

		ASSERT_NE(NULL, buffer)
			TH_LOG("%s", tdma_last_error());
		EXPECT_TRUE(all_bytes(buffer, 16 * MIB, round));
		EXPECT_EQ(0, tdma_free(buffer));
	}
}

TEST_HARNESS_MAIN
