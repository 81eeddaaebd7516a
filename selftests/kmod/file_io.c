// SPDX-License-Identifier: GPL-2.0-only
/* A file's bytes and size: reading, writing, truncating, allocating and splicing. */
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "file_test.h"

TEST_F(fs, reads_and_writes_cross_granules_and_stop_at_the_end)
{
	const size_t size = 2 * GRANULE + 77;
	char *out = malloc(size), *in = calloc(1, size + 9);
	struct iovec halves[] = { { out, 5 }, { out + 5, size - 5 } };
	int fd = create_file("a", 0);
	uint64_t state = 1;

	for (size_t i = 0; i < size; i++)
		out[i] = next_random(&state);
	EXPECT_EQ(0, read(fd, in, 1));
	EXPECT_EQ(0, write(fd, out, 0));
	EXPECT_EQ(0, allocated_to(fd));
	ASSERT_EQ(size, writev(fd, halves, 2));
	EXPECT_EQ(size, lseek(fd, 0, SEEK_CUR));
	EXPECT_EQ(3 * GRANULE, allocated_to(fd));
	EXPECT_EQ(size - 3, pread(fd, in, size + 9, 3));
	EXPECT_EQ(0, memcmp(in, out + 3, size - 3));
	EXPECT_EQ(0, pread(fd, in, 1, size));
	EXPECT_EQ(0, pread(fd, in, 1, INT64_MAX - 1));
	EXPECT_EQ(0, fsync(fd));

	fd = open("a", O_RDWR | O_APPEND | O_DIRECT);
	EXPECT_EQ(1, write(fd, "x", 1));
	EXPECT_EQ(size + 1, stat_of(fd).st_size);
	free(out);
	free(in);
}

TEST_F(fs, a_gap_is_allocated_and_is_no_hole)
{
	static const int modes[] = {
		FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, FALLOC_FL_ZERO_RANGE,
		FALLOC_FL_COLLAPSE_RANGE, FALLOC_FL_INSERT_RANGE,
	};
	int fd = create_file("a", 0);

	ASSERT_EQ(0, write_pattern(fd, 2 * GRANULE, 3 * GRANULE));
	EXPECT_EQ(3 * GRANULE, allocated_to(fd));
	EXPECT_TRUE(has_zeroes(fd, 0, 2 * GRANULE));
	EXPECT_EQ(0, lseek(fd, 0, SEEK_DATA));
	EXPECT_EQ(3 * GRANULE, lseek(fd, 0, SEEK_HOLE));

	ASSERT_EQ(0, write_pattern(fd, 0, 2 * GRANULE));
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		EXPECT_EQ(-EOPNOTSUPP, or_errno(fallocate(fd, modes[i], 0, GRANULE)));
	EXPECT_EQ(-EOPNOTSUPP, or_errno(madvise(map_shared(fd, GRANULE, 0), GRANULE, MADV_REMOVE)));
	EXPECT_TRUE(is_intact(fd, 3 * GRANULE));
}

TEST_F(fs, fallocate_grows_the_file_or_only_reserves)
{
	int fd = create_file("a", 0);

	ASSERT_EQ(0, fallocate(fd, 0, GRANULE, 1) || fallocate(fd, 0, 0, 1));
	EXPECT_EQ(GRANULE + 1, stat_of(fd).st_size);
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, SMALL_POOL));
	EXPECT_EQ(GRANULE + 1, stat_of(fd).st_size);
	EXPECT_EQ(0, sysfs_counter("free_bytes"));

	ASSERT_EQ(0, write_pattern(fd, 0, 3 * GRANULE));
	EXPECT_EQ(SMALL_POOL, allocated_to(fd));
	ASSERT_EQ(0, resize(fd, 3 * GRANULE));
	EXPECT_TRUE(is_intact(fd, 3 * GRANULE));
}

TEST_F(fs, a_new_file_has_none_of_the_last_one_s_bytes)
{
	int fd = create_file("a", 0);

	ASSERT_EQ(0, write_pattern(fd, 0, SMALL_POOL));
	ASSERT_EQ(0, unlink("a") || close(fd));
	EXPECT_TRUE(has_zeroes(create_file("b", SMALL_POOL), 0, SMALL_POOL));
}

TEST_F(fs, shrinking_leaves_nothing_beyond_the_end)
{
	int fd = create_file("a", 0), dmabuf;

	ASSERT_EQ(0, write_pattern(fd, 0, 3 * GRANULE));
	ASSERT_EQ(0, resize(fd, GRANULE + 10));
	EXPECT_TRUE(is_intact(fd, GRANULE + 10));
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, sysfs_counter("free_bytes"));

	dmabuf = export_file(fd, GRANULE, GRANULE, 0);
	EXPECT_TRUE(all_bytes((char *)map_shared(dmabuf, GRANULE, 0) + 10, GRANULE - 10, 0));
	ASSERT_EQ(0, resize(fd, 2 * GRANULE));
	EXPECT_TRUE(has_zeroes(fd, GRANULE + 10, 2 * GRANULE));
}

TEST_F(fs, each_way_of_growing_zeroes_from_the_old_end)
{
	int fd = create_file("a", 10);
	char *granule = map_shared(export_file(fd, 0, GRANULE, 0), GRANULE, 0);

	memset(granule + 10, 0xee, GRANULE - 10);
	ASSERT_EQ(0, resize(fd, PAGE + 1));
	ASSERT_EQ(0, fallocate(fd, 0, 0, 3 * PAGE + 1));
	ASSERT_EQ(0, write_pattern(fd, GRANULE - 1, GRANULE));
	EXPECT_TRUE(has_zeroes(fd, 0, GRANULE - 1));
}

TEST_F(fs, too_much_is_refused_and_the_file_keeps_its_bytes)
{
	static const int64_t sizes[] = { SMALL_POOL + 1, 1LL << 42, 1LL << 53, INT64_MAX };
	char *huge = shared_memory(SMALL_POOL);
	int fd = create_file("a", 0), empty = create_file("b", 0);
	uint64_t failures;

	ASSERT_EQ(0, write_pattern(fd, 0, GRANULE + 1));
	failures = sysfs_counter("failures");
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		EXPECT_EQ(-ENOSPC, resize(fd, sizes[i]));
		EXPECT_EQ(-ENOSPC, resize(empty, sizes[i]));
		EXPECT_EQ(-ENOSPC, or_errno(fallocate(fd, 0, 0, sizes[i])));
		EXPECT_EQ(-ENOSPC, or_errno(pwrite(fd, "x", 1, sizes[i] - 1)));
	}
	EXPECT_EQ(failures + 4 * ARRAY_SIZE(sizes), sysfs_counter("failures"));
	EXPECT_EQ(-ENOSPC, or_errno(pwrite(fd, huge, SMALL_POOL, 1)));

	signal(SIGXFSZ, SIG_IGN);
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 2 * GRANULE, 2 * GRANULE }));
	EXPECT_EQ(-EFBIG, resize(fd, 3 * GRANULE));
	EXPECT_EQ(-EFBIG, or_errno(fallocate(fd, 0, 0, 3 * GRANULE)));
	EXPECT_EQ(-EFBIG, or_errno(pwrite(fd, "x", 1, 2 * GRANULE)));
	EXPECT_TRUE(is_intact(fd, GRANULE + 1));
	EXPECT_TRUE(is_intact(empty, 0));
}

TEST_F(fs, a_bad_buffer_ends_a_copy_and_costs_no_granule)
{
	char *buffer = shared_memory(4 * GRANULE);
	int fd = create_file("a", 0);

	memset(buffer, pattern_at(0), PAGE);
	ASSERT_EQ(0, mprotect(buffer + PAGE, 4 * GRANULE - PAGE, PROT_NONE));
	EXPECT_EQ(-EFAULT, or_errno(pwrite(fd, buffer + PAGE, GRANULE, GRANULE)));
	EXPECT_TRUE(is_intact(fd, 0));
	EXPECT_EQ(PAGE, pwrite(fd, buffer, 4 * GRANULE, 0));
	EXPECT_TRUE(is_intact(fd, PAGE));
	EXPECT_EQ(-EFAULT, or_errno(pread(fd, buffer + PAGE, PAGE, 0)));
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));
}

TEST_F(fs, the_buffer_may_be_a_mapping_of_the_same_file)
{
	int fd = create_file("a", 4 * GRANULE);
	char *at = map_shared(fd, 4 * GRANULE, 0);

	ASSERT_EQ(0, write_pattern(fd, 0, GRANULE));
	EXPECT_EQ(GRANULE, pwrite(fd, at, GRANULE, GRANULE));
	EXPECT_EQ(GRANULE, pread(fd, at + 3 * GRANULE, GRANULE, GRANULE));
	EXPECT_EQ(0, memcmp(at, at + 3 * GRANULE, GRANULE));
	EXPECT_EQ(pattern_at(GRANULE - 1), peek(at + 4 * GRANULE - 1));
}

TEST_F(fs, splicing_copies_and_holds_no_reference)
{
	int from = create_file("a", 0), to = create_file("b", 0), ends[2];
	off64_t in = 0, out = 0;
	char page[PAGE];

	ASSERT_EQ(0, write_pattern(from, 0, 2 * GRANULE));
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(2 * PAGE, splice(from, &in, ends[1], NULL, 2 * PAGE, 0));
	ASSERT_EQ(PAGE, splice(ends[0], NULL, to, &out, PAGE, 0));
	in = PAGE;
	ASSERT_EQ(GRANULE, copy_file_range(from, &in, to, &out, GRANULE, 0));
	ASSERT_EQ(out, lseek(to, 0, SEEK_END));
	ASSERT_EQ(GRANULE - PAGE, sendfile64(to, from, &in, GRANULE));
	EXPECT_TRUE(is_intact(to, 2 * GRANULE));

	ASSERT_EQ(0, resize(from, 0));
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, sysfs_counter("free_bytes"));
	ASSERT_EQ(PAGE, read(ends[0], page, PAGE));
	EXPECT_TRUE(all_bytes(page, PAGE, pattern_at(PAGE)));
}

TEST_F(fs, a_program_runs_from_a_file)
{
	int program = open("/bin/sh", O_RDONLY), copy = create_file("sh", 0);
	pid_t child;

	ASSERT_LT(0, sendfile(copy, program, NULL, SMALL_POOL));
	ASSERT_EQ(0, fchmod(copy, 0700) || close(copy));
	IN_CHILD(child)
		execl("./sh", "sh", "-c", "exit 7", NULL);
	EXPECT_EQ(7, wait_for(child));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
