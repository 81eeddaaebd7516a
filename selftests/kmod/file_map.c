// SPDX-License-Identifier: GPL-2.0-only
/* A file's mappings, pins and exports, and its ioctls. */
#include "file_test.h"

static void *map_private(int fd, size_t length)
{
	return mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
}

static bool is_huge_when_touched(const char *at, size_t length)
{
	for (size_t done = 0; done < length; done += GRANULE)
		if (!one_fault_maps_granule(at + done, false))
			return false;
	return is_contiguous(at, length);
}

TEST_F(fs, shared_mappings_are_huge_and_the_same_in_every_process)
{
	int fd = create_file("a", 3 * GRANULE);
	char *at = map_shared(fd, 3 * GRANULE, 0);
	pid_t other;

	EXPECT_TRUE(is_huge_when_touched(at, 3 * GRANULE));
	IN_CHILD(other) {
		char *again = map_shared(open("a", O_RDWR), 2 * GRANULE, GRANULE);
		char *all = mmap(NULL, 3 * GRANULE, PROT_READ, MAP_SHARED, open("a", O_RDONLY), 0);

		EXPECT_TRUE(is_huge_when_touched(again, 2 * GRANULE));
		EXPECT_TRUE(is_huge_when_touched(all, 3 * GRANULE));
		again[5] = 9;
	}
	ASSERT_EQ(0, wait_for(other));
	EXPECT_EQ(9, at[GRANULE + 5]);
	EXPECT_EQ(0, msync(at, 3 * GRANULE, MS_SYNC));
}

TEST_F(fs, they_are_huge_after_a_move_too)
{
	int fd = create_file_at(&self->c, "a", GRANULE, 3 * GRANULE);

	ASSERT_EQ(0, resize(fd, SMALL_POOL));
	EXPECT_TRUE(is_huge_when_touched(map_shared(fd, SMALL_POOL, 0), SMALL_POOL));
}

TEST_F(fs, a_mapping_ends_with_the_file_and_follows_its_growth)
{
	int fd = create_file("a", 0);
	char *at = map_shared(fd, 2 * GRANULE, 0);

	EXPECT_EQ(-1, peek(at));
	ASSERT_EQ(0, write_pattern(fd, 0, GRANULE + PAGE + 1));
	EXPECT_EQ(pattern_at(GRANULE + PAGE), peek(at + GRANULE + PAGE));
	EXPECT_EQ(0, peek(at + GRANULE + PAGE + 1));
	/* Some kernels map all of the last granule once a part of it is touched. */
	EXPECT_GE(0, peek(at + GRANULE + 2 * PAGE));

	at = mremap(at, 2 * GRANULE, 4 * GRANULE, MREMAP_MAYMOVE);
	ASSERT_NE(MAP_FAILED, at);
	EXPECT_EQ(pattern_at(0), peek(at));
	EXPECT_EQ(-1, peek(at + 2 * GRANULE));
}

TEST_F(fs, a_write_fault_sets_the_time_of_the_file)
{
	const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	int fd = create_file("a", 2 * GRANULE);
	char *at = map_shared(fd, 2 * GRANULE, 0);
	struct stat status;

	ASSERT_EQ(0, futimens(fd, long_ago));
	EXPECT_EQ(0, peek(at));
	*(volatile char *)map_private(fd, GRANULE) = 1;
	ASSERT_EQ(0, fstat(fd, &status));
	EXPECT_EQ(1, status.st_mtime);
	at[GRANULE] = 1;
	ASSERT_EQ(0, fstat(fd, &status));
	EXPECT_LT(1, status.st_mtime);
}

TEST_F(fs, a_private_mapping_keeps_its_own_pages)
{
	int fd = create_file_at(&self->c, "a", 0, 2 * GRANULE);
	char *at = map_private(fd, 2 * GRANULE), *away = shared_memory(2 * GRANULE);

	EXPECT_EQ(pattern_at(0), peek(at));
	at[0] = 0;
	at[GRANULE] = 0;
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));

	ASSERT_EQ(away, mremap(at, 2 * GRANULE, 2 * GRANULE, MREMAP_MAYMOVE | MREMAP_FIXED, away));
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 4 * GRANULE) || resize(fd, 2 * GRANULE));
	EXPECT_EQ(0, peek(away));
	EXPECT_EQ(0, peek(away + GRANULE));
	EXPECT_EQ(pattern_at(1), peek(away + 1));
}

/* The file can shrink only if the module's count of its mappings has come back to 0. */
TEST_F(fs, splits_merges_moves_and_forks_are_all_counted)
{
	int fd = create_file("a", 2 * GRANULE), flags = MAP_SHARED | MAP_FIXED;
	char *at = map_shared(fd, 2 * GRANULE, 0), *here = at + 20 * PAGE, *there = at + 24 * PAGE;
	pid_t child;

	for (size_t page = 0; page < 8; page++)
		ASSERT_NE(MAP_FAILED, mmap(at + page * PAGE, PAGE, PROT_READ | PROT_WRITE, flags,
					   fd, page * PAGE));
	ASSERT_EQ(0, mprotect(at + GRANULE, PAGE, PROT_READ));
	ASSERT_EQ(0, mprotect(at, 2 * GRANULE, PROT_READ | PROT_WRITE));
	ASSERT_EQ(0, mlock(at + 16 * PAGE, PAGE));
	ASSERT_EQ(there, mremap(here, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, there));
	ASSERT_EQ(here, mremap(there, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, here));
	IN_CHILD(child)
		pause();
	ASSERT_EQ(0, munmap(at, 2 * GRANULE));
	EXPECT_EQ(-EBUSY, resize(fd, 0));

	kill(child, SIGKILL);
	wait_for(child);
	EXPECT_EQ(0, resize(fd, 0));
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

TEST_F(fs, no_advice_changes_a_byte_or_the_place)
{
	static const int advice[] = {
		MADV_WILLNEED, MADV_DONTNEED, MADV_HUGEPAGE, MADV_COLLAPSE, MADV_POPULATE_READ,
		MADV_COLD, MADV_PAGEOUT, MADV_FREE, MADV_MERGEABLE,
	};
	int fd = create_file_at(&self->c, "a", 0, 2 * GRANULE);
	int64_t phys = file_phys(fd, 0);
	char *at;

	close(fd);
	fd = open("a", O_RDONLY);
	at = mmap(NULL, 2 * GRANULE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		madvise(at, 2 * GRANULE, advice[i]);
		madvise(at + PAGE, PAGE, advice[i]);
	}
	readahead(fd, 0, GRANULE);
	EXPECT_EQ(0, posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));
	EXPECT_EQ(phys, pagemap_phys(at));
}

TEST_F(fs, a_long_term_pin_is_taken_in_place_and_outlives_the_file)
{
	int fd = create_file("a", GRANULE + PAGE), pin;
	char *at = map_shared(fd, GRANULE + PAGE, 0);

	pin = pin_long_term(at, GRANULE + PAGE);
	if (pin == -EOPNOTSUPP || pin == -ENOSYS || pin == -EPERM)
		SKIP(return, "this kernel's io_uring does not pin a file's pages");
	ASSERT_LE(0, pin);
	EXPECT_EQ(file_phys(fd, GRANULE), pagemap_phys(at + GRANULE));
	ASSERT_EQ(0, munmap(at, GRANULE + PAGE) || close(fd) || unlink("a"));
	EXPECT_EQ(2 * GRANULE, sysfs_counter("quarantined_bytes"));
}

TEST_F(fs, a_shared_mutex_works_through_two_mappings)
{
	int fd = create_file("a", 2 * GRANULE);
	pthread_mutex_t *mutex = map_shared(fd, GRANULE, GRANULE);
	pthread_mutexattr_t shared;
	pid_t child;

	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(mutex, &shared);
	pthread_mutex_lock(mutex);
	IN_CHILD(child)
		pthread_mutex_lock(map_shared(open("a", O_RDWR), PAGE, GRANULE));
	/* glibc's lock word is 2 once there is a waiter. */
	ASSERT_TRUE(EVENTUALLY(peek(mutex) == 2));
	usleep(100000);
	pthread_mutex_unlock(mutex);
	EXPECT_EQ(0, wait_for(child));
}

TEST_F(fs, an_export_has_the_file_s_offsets_and_outlives_it)
{
	int fd = create_file_at(&self->c, "a", 5 * GRANULE, 2 * GRANULE + 1);
	int dmabuf = export_file(fd, GRANULE, 2 * GRANULE, 0);
	char *at = map_shared(dmabuf, 2 * GRANULE, 0);

	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 4 * GRANULE));
	EXPECT_EQ(-ENOENT, export_file(fd, 0, 4 * GRANULE, 0));
	EXPECT_EQ(-ENOENT, export_file(fd, 1ULL << 53, GRANULE, 0));
	EXPECT_EQ(-EINVAL, export_file(fd, 0, 0, 0));
	EXPECT_EQ(-EINVAL, export_file(fd, PAGE, GRANULE, 0));
	EXPECT_EQ(-EOVERFLOW, export_file(fd, -GRANULE, GRANULE, 0));
	EXPECT_EQ(-EOPNOTSUPP, export_file(fd, 0, GRANULE, 2));

	ASSERT_EQ(0, close(fd) || unlink("a"));
	EXPECT_EQ(2 * GRANULE, sysfs_counter("exported_bytes"));
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, sysfs_counter("free_bytes"));
	EXPECT_EQ(pattern_at(GRANULE), peek(at));
}

TEST_F(fs, a_read_only_descriptor_gives_no_way_to_write)
{
	int reader, dmabuf;
	char *at;

	close(create_file("a", GRANULE));
	reader = open("a", O_RDONLY);
	EXPECT_EQ(-EACCES, or_errno((intptr_t)map_shared(reader, GRANULE, 0)));
	at = mmap(NULL, GRANULE, PROT_READ, MAP_SHARED, reader, 0);
	EXPECT_EQ(-EACCES, or_errno(mprotect(at, GRANULE, PROT_READ | PROT_WRITE)));
	EXPECT_EQ(-1, pwrite(open("/proc/self/mem", O_RDWR), "x", 1, (uintptr_t)at));

	EXPECT_EQ(-EACCES, export_file(reader, 0, GRANULE, 0));
	EXPECT_EQ(-EACCES, export_file(open("a", O_WRONLY), 0, GRANULE, TDMA_IOC_EXPORT_READ_ONLY));
	dmabuf = export_file(reader, 0, GRANULE, TDMA_IOC_EXPORT_READ_ONLY);
	ASSERT_LE(0, dmabuf);
	EXPECT_EQ(-EACCES, or_errno((intptr_t)map_shared(dmabuf, GRANULE, 0)));
	EXPECT_TRUE(has_zeroes(reader, 0, GRANULE));
}

TEST_F(fs, a_physical_address_needs_the_same_privilege_as_a_client_s)
{
	int fd = create_file("a", GRANULE + 1);
	char *at = map_shared(fd, GRANULE + 1, 0);

	EXPECT_EQ(pagemap_phys(at + GRANULE - 7), file_phys(fd, GRANULE - 7));
	EXPECT_EQ(file_phys(fd, 0) + 2 * GRANULE - 1, file_phys(fd, 2 * GRANULE - 1));
	EXPECT_EQ(-ENOENT, file_phys(fd, 2 * GRANULE));
	EXPECT_EQ(-ENOENT, file_phys(fd, UINT64_MAX));
	become_user(ALICE);
	EXPECT_EQ(-EPERM, file_phys(fd, 0));
}

TEST_F(fs, a_file_and_a_device_each_take_only_their_own_ioctls)
{
	struct tdma_ioc_file_info info = { .size = sizeof(info) };
	struct client file = { .fd = create_file("a", GRANULE) };
	char fdinfo[64];

	ASSERT_EQ(0, pool_ioctl(file.fd, TDMA_IOC_FILE_INFO, &info));
	snprintf(fdinfo, sizeof(fdinfo), "/proc/self/fdinfo/%d", file.fd);
	EXPECT_EQ(0, number_in(fdinfo, "tdma-pool:"));
	EXPECT_EQ(info.out_id, number_in(fdinfo, "tdma-file:"));
	EXPECT_EQ(GRANULE, number_in(fdinfo, "tdma-used-bytes:"));

	EXPECT_EQ(-ENOTTY, pool_ioctl(self->c.fd, TDMA_IOC_FILE_INFO, &info));
	EXPECT_EQ(-ENOTTY, pool_ioctl(open(".", O_RDONLY), TDMA_IOC_FILE_INFO, &info));
	EXPECT_EQ(-ENOTTY, grant(&file, GRANULE));
	EXPECT_EQ(-ENOTTY, give_back(&file, 0, GRANULE));
	EXPECT_EQ(-ENOTTY, create_anonymous(&file, GRANULE));
	info.size--;
	EXPECT_EQ(-EINVAL, pool_ioctl(file.fd, TDMA_IOC_FILE_INFO, &info));
}

TEST_F(fs, a_client_cannot_reach_a_file_s_granules)
{
	int fd = create_file_at(&self->c, "a", 0, GRANULE);

	*self->c.idle = 1;
	EXPECT_EQ(-1, peek(self->c.window));
	EXPECT_EQ(-ENOENT, give_back(&self->c, 0, GRANULE));
	EXPECT_EQ(-ENOENT, export_at(&self->c, 0, GRANULE));
	EXPECT_EQ(-EBUSY, grant_at(&self->c, 0, GRANULE));
	EXPECT_TRUE(is_intact(fd, GRANULE));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
