// SPDX-License-Identifier: GPL-2.0-only
/* Where a growing file goes, what holds it in place, and who pays for it. */
#include "file_test.h"

/* A patterned file in granules 4 and 5 of the pool, with the client's granule right behind it. */
static int create_blocked_file(const struct client *client)
{
	int fd = create_file_at(client, "a", 4 * GRANULE, 2 * GRANULE);

	if (grant_at(client, 6 * GRANULE, GRANULE) < 0)
		ksft_exit_fail_msg("the granule behind the file is not free\n");
	return fd;
}

static void expect_grown(struct __test_metadata *_metadata, int fd, size_t from, size_t to)
{
	char *at = map_shared(fd, to, 0);

	EXPECT_TRUE(has_pattern(fd, 0, from));
	EXPECT_TRUE(has_zeroes(fd, from, to));
	EXPECT_EQ(to, allocated_to(fd));
	EXPECT_TRUE(is_contiguous(at, to));
	EXPECT_EQ(file_phys(fd, 0), pagemap_phys(at));
	munmap(at, to);
}

TEST_F(fs, a_file_grows_in_place_if_it_can_even_while_mapped)
{
	int fd = create_file_at(&self->c, "a", 4 * GRANULE, GRANULE + 1);
	char *at = map_shared(fd, 4 * GRANULE, 0);
	int64_t phys = file_phys(fd, 0);

	EXPECT_EQ(-1, peek(at + 3 * GRANULE));
	ASSERT_EQ(0, resize(fd, 4 * GRANULE));
	EXPECT_EQ(phys, file_phys(fd, 0));
	EXPECT_EQ(0, peek(at + 3 * GRANULE));
	expect_grown(_metadata, fd, GRANULE + 1, 4 * GRANULE);
}

TEST_F(fs, otherwise_it_moves_and_frees_its_old_place)
{
	int fd = create_blocked_file(&self->c);
	uint64_t failures = sysfs_counter("failures");

	ASSERT_EQ(0, resize(fd, 10 * GRANULE));
	expect_grown(_metadata, fd, 2 * GRANULE, 10 * GRANULE);
	EXPECT_EQ(SMALL_POOL - 11 * GRANULE, sysfs_counter("free_bytes"));
	EXPECT_EQ(failures, sysfs_counter("failures"));
	ASSERT_EQ(4 * GRANULE, grant_at(&self->c, 4 * GRANULE, 2 * GRANULE));
	EXPECT_TRUE(all_bytes(self->c.window + 4 * GRANULE, 2 * GRANULE, 0));
}

TEST_F(fs, it_moves_over_its_own_granules_to_fill_the_pool)
{
	static const size_t places[] = { 1, 3, 12, 22 };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		int fd = create_file_at(&self->c, "a", places[i] * GRANULE, 10 * GRANULE - 3);

		ASSERT_EQ(0, resize(fd, SMALL_POOL));
		expect_grown(_metadata, fd, 10 * GRANULE - 3, SMALL_POOL);
		ASSERT_EQ(0, unlink("a") || close(fd));
	}
}

TEST_F(fs, granules_that_are_only_reserved_stay_zero_in_a_move)
{
	int fd = create_file_at(&self->c, "a", GRANULE, 2 * GRANULE);

	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 5 * GRANULE));
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, SMALL_POOL));
	ASSERT_EQ(0, resize(fd, SMALL_POOL));
	expect_grown(_metadata, fd, 2 * GRANULE, SMALL_POOL);
}

TEST_F(fs, headroom_is_free_but_is_taken_last)
{
	int fd = create_blocked_file(&self->c);
	int64_t base = phys_at(&self->c, 6 * GRANULE) - 6 * GRANULE, end;

	ASSERT_EQ(0, resize(fd, 3 * GRANULE));
	end = file_phys(fd, 0) - base + 3 * GRANULE;
	EXPECT_EQ(SMALL_POOL - 4 * GRANULE, sysfs_counter("free_bytes"));
	for (size_t left = SMALL_GRANULES - 4; left; left--) {
		int64_t at = grant(&self->c, GRANULE);

		ASSERT_LE(0, at);
		EXPECT_EQ(left <= 3, at >= end && at < end + (int64_t)(3 * GRANULE));
	}
}

TEST_F(fs, a_fragmented_pool_is_a_full_one)
{
	int fd = create_blocked_file(&self->c);

	ASSERT_EQ(16 * GRANULE, grant_at(&self->c, 16 * GRANULE, GRANULE));
	EXPECT_EQ(-ENOSPC, resize(fd, 16 * GRANULE));
	EXPECT_EQ(-ENOSPC, create_file("b", 16 * GRANULE));
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));
	EXPECT_EQ(0, resize(fd, 15 * GRANULE));
}

TEST_F(fs, idle_granules_are_taken_only_if_free_ones_will_not_do)
{
	int fd = create_blocked_file(&self->c);

	*self->c.idle = 1ULL << 6;
	ASSERT_EQ(0, resize(fd, 3 * GRANULE));
	EXPECT_EQ(1ULL << 6, (uint64_t)*self->c.idle);

	ASSERT_EQ(20 * GRANULE, grant_at(&self->c, 20 * GRANULE, GRANULE));
	*self->c.idle |= 1ULL << 20;
	ASSERT_EQ(0, resize(fd, 25 * GRANULE));
	EXPECT_EQ(1ULL << 6, (uint64_t)*self->c.idle);
	ASSERT_EQ(0, resize(fd, SMALL_POOL));
	EXPECT_EQ(0, (uint64_t)*self->c.idle);
	expect_grown(_metadata, fd, 2 * GRANULE, SMALL_POOL);
}

static void expect_held(struct __test_metadata *_metadata, int fd)
{
	EXPECT_EQ(-EBUSY, resize(fd, 3 * GRANULE));
	EXPECT_EQ(-EBUSY, or_errno(fallocate(fd, 0, 0, 3 * GRANULE)));
	EXPECT_EQ(-EBUSY, write_pattern(fd, 2 * GRANULE - 1, 2 * GRANULE + 1));
	EXPECT_EQ(-ENOSPC, resize(fd, SMALL_POOL));
	EXPECT_EQ(-EBUSY, resize(fd, 2 * GRANULE - 1));
	EXPECT_EQ(-EBUSY, or_errno(open("a", O_RDWR | O_TRUNC)));
	EXPECT_EQ(0, resize(fd, 2 * GRANULE));
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));
}

TEST_F(fs, any_mapping_stops_a_move_and_a_shrink)
{
	int fd = create_blocked_file(&self->c);
	char *at = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE, open("a", O_RDONLY), 9 * GRANULE);

	expect_held(_metadata, fd);
	munmap(at, PAGE);
	EXPECT_EQ(0, resize(fd, 3 * GRANULE));
	EXPECT_EQ(0, resize(fd, 0));
}

TEST_F(fs, so_does_an_export)
{
	int fd = create_blocked_file(&self->c);
	int dmabuf = export_file(fd, 0, GRANULE, TDMA_IOC_EXPORT_READ_ONLY);

	expect_held(_metadata, fd);
	close(dmabuf);
	EXPECT_EQ(0, resize(fd, 3 * GRANULE));
	EXPECT_EQ(0, resize(fd, 0));
}

TEST_F(fs, a_pin_stops_a_move_and_a_shrink_quarantines_it)
{
	int fd = create_blocked_file(&self->c), pin;
	char *at = map_shared(fd, 2 * GRANULE, 0), byte;

	pin = pin_page(at + GRANULE);
	munmap(at, 2 * GRANULE);
	EXPECT_EQ(-EBUSY, resize(fd, 3 * GRANULE));
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));

	ASSERT_EQ(0, resize(fd, GRANULE));
	EXPECT_EQ(GRANULE, sysfs_counter("quarantined_bytes"));
	ASSERT_EQ(0, resize(fd, 2 * GRANULE));
	expect_grown(_metadata, fd, GRANULE, 2 * GRANULE);
	ASSERT_EQ(1, read(pin, &byte, 1));
	EXPECT_EQ(pattern_at(GRANULE), byte);
	close(pin);
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
}

TEST_F(fs, the_creator_pays_whoever_grows_or_owns_it)
{
	struct client alice = client_open_as(ALICE), bob = client_open_as(BOB);
	int fd;

	ASSERT_EQ(0, seteuid(ALICE));
	fd = create_file("a", 0);
	ASSERT_EQ(0, seteuid(0) || fchown(fd, BOB, BOB));
	ASSERT_TRUE(set_pool_file("quota_bytes", "6M"));
	become_user(BOB);
	ASSERT_EQ(0, write_pattern(fd, 0, 2 * GRANULE));
	EXPECT_EQ(2 * GRANULE, info_of(alice.fd).out_charged);
	EXPECT_EQ(0, info_of(bob.fd).out_charged);

	ASSERT_LE(0, grant(&alice, GRANULE));
	EXPECT_EQ(-EDQUOT, resize(fd, 3 * GRANULE));
	EXPECT_EQ(-EDQUOT, or_errno(fallocate(fd, 0, 0, 3 * GRANULE)));
	EXPECT_EQ(-EDQUOT, write_pattern(fd, 2 * GRANULE, 3 * GRANULE));
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));
	EXPECT_EQ(-EDQUOT, create_file("b", 4 * GRANULE));
	EXPECT_LE(0, create_file("b", 3 * GRANULE));
}

TEST_F(fs, a_move_needs_quota_only_for_the_growth)
{
	int fd = create_blocked_file(&self->c);
	uint64_t charged = info_of(self->c.fd).out_charged;

	ASSERT_EQ(0, write_file(POOL_SYSFS "quota_bytes", "%zu", (size_t)charged + GRANULE));
	EXPECT_EQ(-EDQUOT, resize(fd, 4 * GRANULE));
	ASSERT_EQ(0, resize(fd, 3 * GRANULE));
	EXPECT_EQ(charged + GRANULE, info_of(self->c.fd).out_charged);
	expect_grown(_metadata, fd, 2 * GRANULE, 3 * GRANULE);
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
