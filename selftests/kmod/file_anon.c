// SPDX-License-Identifier: GPL-2.0-only
/* Anonymous files, which TDMA_IOC_CREATE_FILE makes. */
#include "file_test.h"

#define SIZE (GRANULE + 100)

TEST_F(pool, it_is_a_zeroed_unnamed_file_of_mode_0600)
{
	int fd = create_anonymous(&self->c, SIZE);
	struct statfs64 filesystem;

	ASSERT_LE(0, fd);
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	EXPECT_EQ(S_IFREG | 0600, stat_of(fd).st_mode);
	EXPECT_EQ(0, stat_of(fd).st_nlink);
	EXPECT_EQ(SIZE, lseek(fd, 0, SEEK_END));
	EXPECT_TRUE(has_zeroes(fd, 0, SIZE));
	ASSERT_EQ(0, fstatfs64(fd, &filesystem));
	EXPECT_EQ(TDMAFS_MAGIC, filesystem.f_type);
	EXPECT_NE(stat_of(fd).st_ino, stat_of(create_anonymous(&self->c, 1)).st_ino);
}

TEST_F(pool, its_size_is_fixed)
{
	int fd = create_anonymous(&self->c, SIZE);

	ASSERT_EQ(0, write_pattern(fd, 0, SIZE));
	EXPECT_EQ(-EPERM, resize(fd, SIZE + 1));
	EXPECT_EQ(-EPERM, resize(fd, SIZE - 1));
	EXPECT_EQ(-EPERM, or_errno(pwrite(fd, "xx", 2, SIZE - 1)));
	EXPECT_EQ(-EPERM, or_errno(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 3 * GRANULE)));
	EXPECT_EQ(-EPERM, or_errno(open(path_of_fd(fd), O_RDWR | O_TRUNC)));
	EXPECT_EQ(0, resize(fd, SIZE));
	EXPECT_TRUE(is_intact(fd, SIZE));
}

TEST_F(pool, it_outlives_its_client_and_is_shared_and_exported)
{
	int fd = create_anonymous(&self->c, SIZE), reader, dmabuf;
	char *at = map_shared(fd, SIZE, 0);
	pid_t child;

	client_close(&self->c);
	IN_CHILD(child)
		EXPECT_EQ(0, write_pattern(fd, 0, SIZE));
	ASSERT_EQ(0, wait_for(child));
	EXPECT_EQ(pattern_at(GRANULE), peek(at + GRANULE));
	EXPECT_EQ(pagemap_phys(at + GRANULE), file_phys(fd, GRANULE));

	reader = open(path_of_fd(fd), O_RDONLY);
	EXPECT_EQ(-EACCES, export_file(reader, 0, GRANULE, 0));
	dmabuf = export_file(reader, 0, GRANULE, TDMA_IOC_EXPORT_READ_ONLY);
	ASSERT_LE(0, dmabuf);
	ASSERT_EQ(0, close(fd) || close(reader) || close(dmabuf));
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, sysfs_counter("free_bytes"));
	munmap(at, SIZE);
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

TEST_F(pool, it_cannot_be_executed)
{
	int fd = create_anonymous(&self->c, SIZE);

	ASSERT_EQ(0, fchmod(fd, 0700));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-EACCES, or_errno(access(path_of_fd(fd), X_OK)));
}

TEST_F(pool, it_is_charged_as_its_client_is)
{
	struct client alice = client_open_as(ALICE);

	ASSERT_TRUE(set_pool_file("quota_bytes", "4M"));
	ASSERT_LE(0, create_anonymous(&alice, SIZE));
	EXPECT_EQ(2 * GRANULE, info_of(alice.fd).out_charged);
	EXPECT_EQ(-EDQUOT, create_anonymous(&alice, 1));
}

TEST_F(pool, another_user_needs_the_descriptor_itself)
{
	int fd = create_anonymous(&self->c, SIZE);

	become_user(ALICE);
	prctl(PR_SET_DUMPABLE, 1);
	EXPECT_EQ(-EACCES, or_errno(open(path_of_fd(fd), O_RDONLY)));
	EXPECT_EQ(0, write_pattern(fd, 0, SIZE));
}

TEST_F(pool, one_is_made_in_a_user_namespace_beside_another_s)
{
	ASSERT_LE(0, create_anonymous(&self->c, 1));
	if (unshare(CLONE_NEWUSER))
		SKIP(return, "this kernel has no user namespaces");
	EXPECT_EQ(0, write_pattern(create_anonymous(&self->c, SIZE), 0, SIZE));
}

TEST_F(pool, making_one_fails_as_an_allocation_does)
{
	struct client reader = { .fd = open("/dev/tdma0", O_RDONLY) };
	uint64_t failures = sysfs_counter("failures");
	int next_fd = dup(0);

	close(next_fd);
	ASSERT_EQ(8 * GRANULE, grant_at(&self->c, 8 * GRANULE, GRANULE));
	EXPECT_EQ(-EBADF, create_anonymous(&reader, 1));
	EXPECT_EQ(-EINVAL, create_anonymous(&self->c, 0));
	EXPECT_EQ(-EINVAL, create_anonymous(&self->c, 1ULL << 63));
	EXPECT_EQ(-EOPNOTSUPP, CREATE(&self->c, .length = 1, .pad = 1));
	EXPECT_EQ(-EOPNOTSUPP, CREATE(&self->c, .length = 1, .flags = TDMA_IOC_ALLOC_AT));
	EXPECT_EQ(-ENOMEM, CREATE(&self->c, .length = SMALL_POOL, .flags = TDMA_IOC_ALLOC_QUIET));
	EXPECT_EQ(failures, sysfs_counter("failures"));
	EXPECT_EQ(-ENOMEM, CREATE(&self->c, .length = INT64_MAX, .timeout_ms = TDMA_WAIT_FOREVER));
	EXPECT_EQ(-ENOSPC, create_anonymous(&self->c, SMALL_POOL - GRANULE));
	EXPECT_EQ(-ETIMEDOUT, CREATE(&self->c, .length = SMALL_POOL, .timeout_ms = 1));

	*self->c.idle = 1 << 8;
	EXPECT_EQ(-ENOMEM, CREATE(&self->c, .length = SMALL_POOL, .flags = TDMA_IOC_ALLOC_TRY));
	EXPECT_EQ(next_fd, create_anonymous(&self->c, SMALL_POOL));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
