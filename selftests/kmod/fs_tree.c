// SPDX-License-Identifier: GPL-2.0-only
/* The tree of tdmafs: directories, names, owners, modes, times, locks and the limit on inodes. */
#include <dirent.h>
#include <sys/file.h>

#include "file_test.h"

static struct stat stat_at(const char *path)
{
	struct stat status = {};

	lstat(path, &status);
	return status;
}

static long free_inodes(void)
{
	struct statfs status = {};

	statfs(".", &status);
	return status.f_ffree;
}

TEST_F(fs, directories_nest_list_and_go_when_empty)
{
	struct dirent **names;

	ASSERT_EQ(0, mkdir("d", 0750));
	ASSERT_EQ(0, mkdir("d/e", 0700));
	close(create_file("d/f", 1));
	EXPECT_EQ(S_IFDIR | 0750, stat_at("d").st_mode);
	EXPECT_EQ(3, stat_at("d").st_nlink);
	ASSERT_EQ(4, scandir("d", &names, NULL, alphasort));
	EXPECT_STREQ("e", names[2]->d_name);
	EXPECT_EQ(DT_REG, names[3]->d_type);
	EXPECT_EQ(stat_at("d/f").st_ino, names[3]->d_ino);

	EXPECT_EQ(-EEXIST, or_errno(mkdir("d", 0700)));
	EXPECT_EQ(-ENOTEMPTY, or_errno(rmdir("d")));
	EXPECT_EQ(0, rmdir("d/e") || unlink("d/f") || rmdir("d"));
	EXPECT_EQ(2, stat_at(".").st_nlink);
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

TEST_F(fs, a_file_outlives_its_maker_and_is_no_client)
{
	uint64_t used = sysfs_counter("used_bytes"), clients = sysfs_counter("clients");
	pid_t maker;

	IN_CHILD(maker)
		EXPECT_EQ(0, write_pattern(create_file("a", 0), 0, GRANULE + 5));
	ASSERT_EQ(0, wait_for(maker));
	EXPECT_TRUE(is_intact(open("a", O_RDONLY), GRANULE + 5));
	EXPECT_EQ(used + 2 * GRANULE, sysfs_counter("used_bytes"));
	EXPECT_EQ(clients, sysfs_counter("clients"));
}

TEST_F(fs, its_memory_goes_with_the_last_name_descriptor_and_mapping)
{
	int fd = create_file("a", GRANULE);
	char *at = map_shared(fd, GRANULE, 0);

	ASSERT_EQ(0, link("a", "b"));
	EXPECT_EQ(2, stat_of(fd).st_nlink);
	ASSERT_EQ(0, unlink("a") || unlink("b"));
	EXPECT_EQ(0, write_pattern(fd, 0, GRANULE));
	close(fd);
	EXPECT_EQ(pattern_at(GRANULE - 1), peek(at + GRANULE - 1));
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));
	munmap(at, GRANULE);
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

TEST_F(fs, rename_moves_replaces_and_exchanges)
{
	ASSERT_EQ(0, mkdir("d", 0700));
	close(create_file("a", 1));
	close(create_file("d/b", 2));
	EXPECT_EQ(-EEXIST, or_errno(renameat2(AT_FDCWD, "a", AT_FDCWD, "d/b", RENAME_NOREPLACE)));
	ASSERT_EQ(0, renameat2(AT_FDCWD, "a", AT_FDCWD, "d/b", RENAME_EXCHANGE));
	EXPECT_EQ(2, stat_at("a").st_size);
	ASSERT_EQ(0, rename("a", "d/b") || rename("d", "e"));
	EXPECT_EQ(2, stat_at("e/b").st_size);
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));
}

TEST_F(fs, a_tmpfile_has_no_name_until_it_is_linked)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);

	ASSERT_EQ(0, write_pattern(fd, 0, PAGE));
	EXPECT_EQ(0, stat_of(fd).st_nlink);
	ASSERT_EQ(0, linkat(AT_FDCWD, path_of_fd(fd), AT_FDCWD, "a", AT_SYMLINK_FOLLOW));
	close(fd);
	EXPECT_TRUE(is_intact(open("a", O_RDONLY), PAGE));

	fd = open(".", O_TMPFILE | O_RDWR, 0600);
	ASSERT_EQ(0, resize(fd, 1));
	close(fd);
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));
}

TEST_F(fs, symbolic_links_and_fifos_take_no_granule)
{
	char target[PATH_MAX] = {}, found[PATH_MAX] = {};
	int fifo;

	memset(target, 'x', sizeof(target) - 1);
	ASSERT_EQ(0, symlink(target, "long") || symlink("fifo", "link") || mkfifo("fifo", 0600));
	EXPECT_EQ(sizeof(target) - 1, readlink("long", found, sizeof(found)));
	EXPECT_STREQ(target, found);
	EXPECT_EQ(4, stat_at("link").st_size);
	fifo = open("link", O_RDWR);
	EXPECT_TRUE(write(fifo, "x", 1) == 1 && read(fifo, found, 2) == 1);
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
	EXPECT_EQ(0, unlink("link"));
}

TEST_F(fs, a_name_and_a_link_s_target_are_limited)
{
	static char text[PATH_MAX + 1];

	memset(text, 'x', PATH_MAX);
	EXPECT_EQ(-ENAMETOOLONG, or_errno(symlink(text, "link")));
	EXPECT_EQ(0, symlink(text + 1, "link"));
	EXPECT_EQ(PATH_MAX - 1, readlink("link", text, PATH_MAX));
	EXPECT_EQ(-ENAMETOOLONG, or_errno(mkdir(text + PATH_MAX - NAME_MAX - 1, 0700)));
	EXPECT_EQ(0, mkdir(text + PATH_MAX - NAME_MAX, 0700));
}

TEST_F(fs, owners_and_modes_are_kept_and_enforced)
{
	int fd;

	close(create_file("root's", 1));
	ASSERT_EQ(0, mkdir("team", 0) || chown("team", 0, BOB) || chmod("team", 02777));
	fd = create_file("secret", 1);
	ASSERT_EQ(0, fchown(fd, BOB, BOB) || fchmod(fd, 0600));
	ASSERT_EQ(0, fchmod(create_file("setuid", 1), 04777));

	become_user(ALICE);
	EXPECT_EQ(-EACCES, or_errno(open("secret", O_RDONLY)));
	EXPECT_EQ(-EACCES, or_errno(truncate("root's", 0)));
	EXPECT_EQ(-EPERM, or_errno(chmod("root's", 0666)));
	EXPECT_EQ(-EPERM, or_errno(unlink("root's")));
	fd = create_file("team/a", 1);
	EXPECT_EQ(ALICE, stat_of(fd).st_uid);
	EXPECT_EQ(BOB, stat_of(fd).st_gid);
	EXPECT_EQ(S_IFREG | 0644, stat_of(fd).st_mode);
	EXPECT_EQ(0, write_pattern(open("setuid", O_WRONLY), 0, 1));
	EXPECT_EQ(S_IFREG | 0777, stat_at("setuid").st_mode);
}

/* Whether @path was modified since the last call, which dates it back. */
static bool was_modified(const char *path)
{
	const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	bool modified = stat_at(path).st_mtime > 1;

	return !utimensat(AT_FDCWD, path, long_ago, 0) && modified;
}

TEST_F(fs, each_change_sets_the_time)
{
	int fd;

	was_modified(".");
	fd = create_file("a", 0);
	EXPECT_TRUE(was_modified("."));
	EXPECT_TRUE(was_modified("a"));
	EXPECT_FALSE(was_modified("a"));
	EXPECT_TRUE(!write_pattern(fd, 0, 1) && was_modified("a"));
	EXPECT_TRUE(!resize(fd, 2) && was_modified("a"));
	EXPECT_TRUE(!truncate("a", 3) && was_modified("a"));
	EXPECT_TRUE(!fallocate(fd, 0, 0, 4) && was_modified("a"));
	EXPECT_TRUE(resize(fd, 2 * SMALL_POOL) && !was_modified("a"));
}

TEST_F(fs, locks_exclude_each_other)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = 10, .l_len = 5 };
	int first = create_file("a", 0), second = open("a", O_RDWR);

	ASSERT_EQ(0, flock(first, LOCK_EX) || fcntl(first, F_OFD_SETLK, &range));
	EXPECT_EQ(-EWOULDBLOCK, or_errno(flock(second, LOCK_SH | LOCK_NB)));
	EXPECT_EQ(-EAGAIN, or_errno(fcntl(second, F_SETLK, &range)));
	close(first);
	EXPECT_EQ(0, flock(second, LOCK_EX | LOCK_NB) || fcntl(second, F_SETLK, &range));
	EXPECT_EQ(0, fcntl(second, F_SETLEASE, F_WRLCK));
}

TEST_F(fs, every_kind_of_name_counts_against_the_inodes)
{
	int unnamed;

	ASSERT_EQ(0, remount_tdmafs("nr_inodes=6"));
	close(create_file("a", 0));
	unnamed = open(".", O_TMPFILE | O_RDWR, 0600);
	ASSERT_EQ(0, link("a", "b") || mkdir("d", 0700) || symlink("a", "s"));
	EXPECT_EQ(0, free_inodes());

	EXPECT_EQ(-ENOSPC, create_file("x", 0));
	EXPECT_EQ(-ENOSPC, or_errno(open(".", O_TMPFILE | O_RDWR, 0600)));
	EXPECT_EQ(-ENOSPC, or_errno(link("a", "x")));
	EXPECT_EQ(-ENOSPC, or_errno(mkdir("x", 0700)));
	EXPECT_EQ(-ENOSPC, or_errno(symlink("a", "x")));
	EXPECT_EQ(-ENOSPC, or_errno(mkfifo("x", 0600)));
	EXPECT_EQ(0, linkat(AT_FDCWD, path_of_fd(unnamed), AT_FDCWD, "t", AT_SYMLINK_FOLLOW));
	close(unnamed);

	ASSERT_EQ(0, renameat2(AT_FDCWD, "t", AT_FDCWD, "b", RENAME_EXCHANGE));
	EXPECT_EQ(0, free_inodes());
	ASSERT_EQ(0, rename("b", "t"));
	EXPECT_EQ(1, free_inodes());
	ASSERT_EQ(0, link("a", "b") || unlink("a") || unlink("b"));
	ASSERT_EQ(0, unlink("t") || unlink("s") || rmdir("d"));
	EXPECT_EQ(5, free_inodes());
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
