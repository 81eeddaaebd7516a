// SPDX-License-Identifier: GPL-2.0-only
/* The scattered layout: growing on demand, and files and exports that are not one run. */
#include <sys/sysinfo.h>

#include "file_test.h"
#include "kmod_load.h"
#include "pool_admin.h"

#define SIZE	(8 * GRANULE)
#define MAX	(32 * GRANULE)

FIXTURE(scattered) {
	struct client c;
};

FIXTURE_SETUP(scattered)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("layout=scattered size=16M max=64M");
	self->c = client_open();
}

FIXTURE_TEARDOWN_PARENT(scattered)
{
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

TEST_F(scattered, it_has_no_physical_addresses)
{
	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	EXPECT_EQ(-EOPNOTSUPP, phys_at(&self->c, 0));
	EXPECT_EQ(-EOPNOTSUPP, file_phys(create_anonymous(&self->c, 1), 0));
}

TEST_F(scattered, within_its_size_it_does_not_grow_wherever_the_offsets_are)
{
	EXPECT_EQ(MAX, self->c.info.out_free);
	EXPECT_EQ(SIZE, sysfs_counter("free_bytes"));
	ASSERT_EQ(MAX - SIZE, grant_at(&self->c, MAX - SIZE, SIZE));
	EXPECT_TRUE(all_bytes(self->c.window + MAX - SIZE, SIZE, 0));
	EXPECT_EQ(SIZE, sysfs_counter("total_bytes"));
	memset(self->c.window + MAX - SIZE, 1, SIZE);

	/* A granule that moves to another slot takes its dirt along, and is zeroed there. */
	ASSERT_EQ(0, give_back(&self->c, MAX - SIZE, SIZE));
	ASSERT_EQ(0, grant_at(&self->c, 0, SIZE));
	EXPECT_TRUE(all_bytes(self->c.window, SIZE, 0));
	EXPECT_EQ(SIZE, huge_mapped_bytes(self->c.window));
	EXPECT_EQ(-1, peek(self->c.window + MAX - SIZE));
	EXPECT_EQ(SIZE, sysfs_counter("total_bytes"));
}

TEST_F(scattered, it_grows_to_its_max_and_then_takes_idle_granules)
{
	struct client other = client_open();

	ASSERT_EQ(0, grant_at(&other, 0, SIZE));
	offer_range(&other, 0, SIZE);
	ASSERT_EQ(SIZE, grant(&self->c, MAX - SIZE));
	EXPECT_TRUE(all_bytes(self->c.window + SIZE, MAX - SIZE, 0));
	EXPECT_EQ(MAX, sysfs_counter("total_bytes"));
	EXPECT_EQ(SIZE, sysfs_counter("idle_bytes"));

	EXPECT_EQ(-ENOMEM, grant(&self->c, SIZE + GRANULE));
	EXPECT_EQ(0, grant(&self->c, SIZE));
	EXPECT_EQ(-ENOMEM, grant(&self->c, GRANULE));
}

TEST_F(scattered, it_keeps_zeroed_granules_ahead_of_demand)
{
	ASSERT_EQ(0, grant_at(&self->c, 0, SIZE + GRANULE));
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") > SIZE &&
			       !sysfs_counter("dirty_bytes")));
	EXPECT_GT(MAX, sysfs_counter("total_bytes"));
}

static int64_t reclaimable_bytes(void)
{
	return number_in("/proc/vmstat", "nr_kernel_misc_reclaimable ") * PAGE;
}

TEST_F(scattered, its_free_excess_counts_as_available_to_the_system)
{
	int64_t before = reclaimable_bytes();

	ASSERT_EQ(0, grant(&self->c, MAX));
	ASSERT_EQ(0, give_back(&self->c, 0, MAX));
	EXPECT_TRUE(EVENTUALLY(reclaimable_bytes() - before == MAX - SIZE));
	EXPECT_EQ(0, resize_pool(0, SIZE));
	EXPECT_EQ(SIZE, sysfs_counter("total_bytes"));
	EXPECT_TRUE(EVENTUALLY(reclaimable_bytes() == before));
}

TEST_F(scattered, a_pinned_granule_stays_through_a_resize)
{
	int pin;

	ASSERT_EQ(0, grant(&self->c, MAX));
	pin = pin_page(self->c.window + 20 * GRANULE);
	offer_range(&self->c, 0, MAX);
	EXPECT_EQ(-EBUSY, resize_pool(0, 0));
	EXPECT_EQ(GRANULE, sysfs_counter("quarantined_bytes"));
	EXPECT_EQ(GRANULE, sysfs_counter("total_bytes"));
	close(pin);
	EXPECT_EQ(0, resize_pool(0, 0));
	EXPECT_EQ(0, sysfs_counter("total_bytes"));
}

/* Leave only every other slot. */
static void fragment(struct __test_metadata *_metadata, const struct client *c)
{
	for (size_t at = 0; at < MAX; at += 2 * GRANULE)
		ASSERT_EQ(at, grant_at(c, at, GRANULE));
	ASSERT_EQ(-ENOSPC, grant(c, 2 * GRANULE));
}

TEST_F(scattered, a_file_takes_any_granules_and_grows_while_it_is_mapped)
{
	char *map, *view;
	int fd;

	fragment(_metadata, &self->c);
	ASSERT_EQ(0, enter_tdmafs("pool=0"));
	fd = create_file("f", 3 * GRANULE);
	ASSERT_LE(0, fd);
	map = client_of(self->c.fd).window;
	ASSERT_EQ(map, mmap(map, MAX / 2, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0));
	EXPECT_EQ(0, peek(map));
	ASSERT_EQ(0, write_pattern(fd, 0, MAX / 2));
	EXPECT_EQ(-ENOSPC, resize(fd, MAX / 2 + 1));
	EXPECT_EQ(MAX / 2, sysfs_counter("file_bytes"));

	view = map_shared(export_file(fd, GRANULE, 4 * GRANULE, 0), 4 * GRANULE, 0);
	ASSERT_NE(MAP_FAILED, view);
	for (size_t at = PAGE; at < MAX / 2; at += GRANULE / 2)
		EXPECT_EQ(pattern_at(at), peek(map + at));
	EXPECT_EQ(MAX / 2, huge_mapped_bytes(map));
	EXPECT_EQ(0, memcmp(view, map + GRANULE, 4 * GRANULE));
	EXPECT_EQ(-EBUSY, resize(fd, GRANULE));
}

TEST_F(scattered, a_file_shrinks_and_takes_idle_granules_that_are_no_run)
{
	int fd;

	fragment(_metadata, &self->c);
	ASSERT_EQ(0, enter_tdmafs("pool=0"));
	fd = create_file("f", 0);
	ASSERT_EQ(0, write_pattern(fd, 0, 5 * GRANULE));
	ASSERT_EQ(0, resize(fd, GRANULE + 1));
	EXPECT_EQ(2 * GRANULE, allocated_to(fd));

	offer_range(&self->c, 0, MAX / 2);
	EXPECT_EQ(-ENOSPC, resize(fd, MAX / 2 + MAX / 4 + 1));
	EXPECT_EQ(MAX / 4, sysfs_counter("idle_bytes"));
	ASSERT_EQ(0, resize(fd, MAX / 2 + MAX / 4));
	EXPECT_TRUE(has_pattern(fd, 0, GRANULE + 1));
	EXPECT_TRUE(has_zeroes(fd, GRANULE + 1, MAX / 2 + MAX / 4));
}

TEST_F(scattered, a_quota_is_checked_before_it_grows)
{
	ASSERT_TRUE(set_pool_file("quota_bytes", "20M"));
	EXPECT_EQ(-EDQUOT, grant(&self->c, MAX));
	EXPECT_EQ(-EDQUOT, create_anonymous(&self->c, MAX));
	EXPECT_EQ(SIZE, sysfs_counter("total_bytes"));
}

TEST_F(unloaded, more_than_the_system_has_fails_and_leaves_nothing_behind)
{
	struct sysinfo info;
	uint64_t too_much;
	struct client c;

	ASSERT_EQ(0, sysinfo(&info));
	too_much = ((uint64_t)info.totalram * info.mem_unit / GRANULE + 1) * GRANULE;
	ASSERT_LOADS("");
	ASSERT_EQ(0, create_pool(TDMA_LAYOUT_SCATTERED, 0, too_much));
	c = client_open();
	EXPECT_EQ(-ENOMEM, grant(&c, too_much));
	EXPECT_EQ(-ETIMEDOUT, GRANT(&c, .length = too_much, .timeout_ms = 50));
	EXPECT_EQ(2, sysfs_counter("failures"));
	EXPECT_EQ(0, sysfs_counter("total_bytes"));
	EXPECT_EQ(0, sysfs_counter("peak_used_bytes"));
	EXPECT_EQ(0, info_of(c.fd).out_charged);
}

TEST_F(unloaded, more_than_the_system_has_costs_no_other_client_its_idle_granules)
{
	struct client c, other;

	ASSERT_LOADS("layout=scattered size=16M max=1T");
	c = client_open();
	other = client_open();
	ASSERT_EQ(0, grant_at(&other, 0, SIZE));
	offer_range(&other, 0, SIZE);
	EXPECT_EQ(-ENOMEM, grant(&c, 1ULL << 40));
	EXPECT_EQ(-ENOMEM, create_anonymous(&c, 1ULL << 40));
	EXPECT_EQ(SIZE, sysfs_counter("idle_bytes"));
}

TEST_F(unloaded, a_window_of_a_terabyte_works_at_both_ends)
{
	const uint64_t last = (1ULL << 40) - GRANULE;
	struct client c;

	ASSERT_LOADS("layout=scattered size=4M max=1T");
	c = client_open();
	ASSERT_EQ(0, grant(&c, GRANULE));
	ASSERT_EQ(last, grant_at(&c, last, GRANULE));
	EXPECT_EQ(0, peek(c.window + last));
	EXPECT_EQ(-1, peek(c.window + last / 2));
	offer_range(&c, last, GRANULE);
	EXPECT_EQ(GRANULE, sysfs_counter("idle_bytes"));
	EXPECT_EQ(3, genl_dump(TDMA_CMD_GET_MAP, NULL, NULL));
	EXPECT_EQ(0, resize_pool(0, GRANULE));
	EXPECT_EQ(2, genl_dump(TDMA_CMD_GET_MAP, NULL, NULL));
}

TEST_HARNESS_MAIN
