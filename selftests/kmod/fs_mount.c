// SPDX-License-Identifier: GPL-2.0-only
/* Mounting tdmafs: its options and limits, who may mount it, and unmounting. */
#include "file_test.h"

static struct statfs statfs_of(const char *path)
{
	struct statfs status = {};

	statfs(path, &status);
	return status;
}

TEST_F(pool, the_defaults_are_pool_0_and_a_root_of_0770)
{
	struct stat root;

	ASSERT_EQ(0, enter_tdmafs(NULL));
	ASSERT_EQ(0, stat(".", &root));
	EXPECT_EQ(S_IFDIR | 0770, root.st_mode);
	EXPECT_EQ(0, root.st_uid);
	EXPECT_HAS(text_at("/proc/self/mounts"), MOUNT_POINT " tdmafs rw,relatime,pool=0 0 0\n");
	EXPECT_EQ(8192 + sysfs_counter("total_bytes") / GRANULE, statfs_of(".").f_files);

	become_user(ALICE);
	EXPECT_EQ(-EACCES, create_file("a", 0));
}

TEST_F(pool, each_option_is_applied_and_shown)
{
	struct stat root;

	ASSERT_EQ(0, enter_tdmafs("pool=0,size=5m,nr_inodes=1k,uid=61000,gid=61001,mode=1750"));
	ASSERT_EQ(0, stat(".", &root));
	EXPECT_EQ(S_IFDIR | 01750, root.st_mode);
	EXPECT_EQ(ALICE, root.st_uid);
	EXPECT_EQ(BOB, root.st_gid);
	EXPECT_HAS(text_at("/proc/self/mounts"),
		   "pool=0,size=6144k,nr_inodes=1024,mode=1750,uid=61000,gid=61001 ");

	ASSERT_EQ(0, enter_tdmafs("size=50%"));
	EXPECT_EQ((sysfs_counter("total_bytes") / GRANULE + 1) / 2, statfs_of(".").f_blocks);
}

TEST_F(pool, a_bad_option_is_refused)
{
	static const char *const bad[] = {
		"huge=always", "pool", "pool=", "pool=x", "pool=-1", "pool=63", "pool=4294967295",
		"size=", "size=1x", "size=-1", "size=1.5G", "size=5%%", "size=%",
		"size=99999999999T", "nr_inodes=many", "uid=4294967295", "gid=4294967295", "uid=me",
		"mode=9",
	};

	ASSERT_EQ(0, use_private_mounts());
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EINVAL, mount_tdmafs(MOUNT_POINT, bad[i]))
			TH_LOG("%s", bad[i]);
	}
}

TEST_F(pool, mounting_needs_the_capability_in_the_initial_namespace)
{
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS))
		SKIP(return, "this kernel has no user namespaces");
	EXPECT_EQ(-EPERM, mount_tdmafs(MOUNT_POINT, "pool=0"));
}

TEST_F(fs, statfs_counts_granules_and_inodes)
{
	struct statfs before = statfs_of("."), after;

	EXPECT_EQ(TDMAFS_MAGIC, before.f_type);
	EXPECT_EQ(NAME_MAX, before.f_namelen);
	EXPECT_EQ(sysfs_counter("total_bytes"), before.f_blocks * before.f_bsize);
	EXPECT_EQ(SMALL_POOL, before.f_bavail * before.f_bsize);

	ASSERT_LE(0, create_file("a", GRANULE + 1));
	ASSERT_LE(0, grant(&self->c, GRANULE));
	after = statfs_of(".");
	EXPECT_EQ(before.f_bavail - 3, after.f_bavail);
	EXPECT_EQ(before.f_ffree - 1, after.f_ffree);

	*self->c.idle = ~0ULL;
	EXPECT_EQ(before.f_bavail - 2, statfs_of(".").f_bavail);
}

TEST_F(fs, size_limits_the_granules_of_all_files)
{
	int a, b;

	ASSERT_EQ(0, remount_tdmafs("size=6M"));
	a = create_file("a", 0);
	b = create_file("b", 1);
	ASSERT_EQ(0, write_pattern(a, 0, 2 * GRANULE));
	EXPECT_EQ(3, statfs_of(".").f_blocks);
	EXPECT_EQ(0, statfs_of(".").f_bavail);

	EXPECT_EQ(-ENOSPC, write_pattern(a, 2 * GRANULE, 2 * GRANULE + 1));
	EXPECT_EQ(-ENOSPC, resize(a, 3 * GRANULE));
	EXPECT_EQ(-ENOSPC, create_file("c", 1));
	EXPECT_TRUE(is_intact(a, 2 * GRANULE));

	ASSERT_EQ(0, unlink("b"));
	EXPECT_EQ(-ENOSPC, resize(a, 3 * GRANULE));
	close(b);
	EXPECT_EQ(0, resize(a, 3 * GRANULE));
}

TEST_F(fs, growth_that_a_quota_refuses_takes_nothing_from_size)
{
	int fd;

	ASSERT_EQ(0, remount_tdmafs("size=8M"));
	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	become_user(ALICE);
	fd = create_file("a", 0);
	/* An empty file and one that has granules grow by different paths. */
	for (int granules = 0; granules < 2; granules++) {
		ASSERT_EQ(0, resize(fd, granules * GRANULE));
		EXPECT_EQ(-EDQUOT, resize(fd, 3 * GRANULE));
		EXPECT_EQ(4 - granules, statfs_of(".").f_bavail);
	}
}

TEST_F(fs, a_remount_changes_the_limits_or_nothing)
{
	int fd = create_file("a", 2 * GRANULE);

	EXPECT_EQ(0, remount_tdmafs("pool=0,size=4M,nr_inodes=5"));
	EXPECT_EQ(-EINVAL, remount_tdmafs("pool=1"));
	EXPECT_EQ(-EINVAL, remount_tdmafs("size=2M,nr_inodes=9"));
	EXPECT_EQ(-EINVAL, remount_tdmafs("size=8M,nr_inodes=1"));
	EXPECT_EQ(0, remount_tdmafs(""));
	EXPECT_HAS(text_at("/proc/self/mounts"), "pool=0,size=4096k,nr_inodes=5,");

	EXPECT_EQ(0, remount_tdmafs("size=0,nr_inodes=0"));
	EXPECT_EQ(0, resize(fd, SMALL_POOL));
	close(fd);
	EXPECT_EQ(0, mount(NULL, MOUNT_POINT, NULL, MS_REMOUNT | MS_RDONLY, ""));
	EXPECT_EQ(-EROFS, or_errno(truncate("a", 0)));
}

TEST_F(fs, a_bind_mount_shows_the_same_file_in_a_user_namespace)
{
	int fd = create_file("a", 0);

	ASSERT_EQ(0, write_pattern(fd, 0, GRANULE));
	close(create_file("b", 0));
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS))
		SKIP(return, "this kernel has no user namespaces");
	ASSERT_EQ(0, mount("a", "b", NULL, MS_BIND, NULL));
	EXPECT_TRUE(is_intact(open("b", O_RDONLY), GRANULE));
	EXPECT_EQ(-EPERM, remount_tdmafs("size=1G"));
}

TEST_F(fs, unmounting_frees_the_files_but_not_while_one_is_mapped)
{
	int fd = create_file("a", GRANULE);
	char *at = map_shared(fd, GRANULE, 0);

	close(fd);
	close(create_file("b", GRANULE));
	ASSERT_EQ(0, chdir("/"));
	EXPECT_EQ(-EBUSY, or_errno(umount(MOUNT_POINT)));
	ASSERT_EQ(0, umount2(MOUNT_POINT, MNT_DETACH));
	at[0] = 1;
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, sysfs_counter("free_bytes"));
	munmap(at, GRANULE);
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") == SMALL_POOL));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
