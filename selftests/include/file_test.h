/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module's tests of files share: patterns, placing a file, and the fixture "fs". */
#ifndef SELFTESTS_FILE_TEST_H
#define SELFTESTS_FILE_TEST_H

#include "kmod_test.h"
#include "tdmafs.h"

/* The byte at @offset of a patterned file. It is never 0, and differs between granules. */
static inline int pattern_at(uint64_t offset)
{
	return 1 + offset / (64 * KIB) % 251;
}

/* Fills @buffer with the pattern from @offset to the next change. Returns how much that is. */
static inline size_t pattern_chunk(char buffer[64 * KIB], uint64_t offset, uint64_t end)
{
	size_t length = 64 * KIB - offset % (64 * KIB);

	length = length < end - offset ? length : end - offset;
	memset(buffer, pattern_at(offset), length);
	return length;
}

/* Returns 0 or a negative errno. */
static inline int write_pattern(int fd, uint64_t from, uint64_t to)
{
	char chunk[64 * KIB];

	while (from < to) {
		ssize_t written = pwrite64(fd, chunk, pattern_chunk(chunk, from, to), from);

		if (written < 0)
			return -errno;
		from += written;
	}
	return 0;
}

static inline bool reads_as(int fd, uint64_t from, uint64_t to, bool zeroes)
{
	char expected[64 * KIB], found[64 * KIB];

	while (from < to) {
		size_t length = pattern_chunk(expected, from, to);

		if (pread64(fd, found, length, from) != (ssize_t)length ||
		    !(zeroes ? all_bytes(found, length, 0) : !memcmp(expected, found, length)))
			return false;
		from += length;
	}
	return true;
}

static inline bool has_pattern(int fd, uint64_t from, uint64_t to)
{
	return reads_as(fd, from, to, false);
}

static inline bool has_zeroes(int fd, uint64_t from, uint64_t to)
{
	return reads_as(fd, from, to, true);
}

/* What the file is charged for. */
static inline uint64_t allocated_to(int fd)
{
	return stat_of(fd).st_blocks * 512;
}

/* Whether it has exactly @size bytes, all of the pattern, and no more granules than those. */
static inline bool is_intact(int fd, uint64_t size)
{
	return (uint64_t)stat_of(fd).st_size == size && has_pattern(fd, 0, size) &&
	       allocated_to(fd) == (size + GRANULE - 1) / GRANULE * GRANULE;
}

/* Make a patterned file at @offset in the pool, by having @client hold the rest meanwhile. */
static inline int create_file_at(const struct client *client, const char *path, uint64_t offset,
				 uint64_t size)
{
	bool held[SMALL_GRANULES];
	int fd;

	for (size_t at = 0; at < SMALL_POOL; at += GRANULE)
		held[at / GRANULE] = (at < offset || at >= offset + size) &&
				     GRANT(client, .offset = at, .length = GRANULE,
					   .flags = TDMA_IOC_ALLOC_AT | TDMA_IOC_ALLOC_TRY) >= 0;
	fd = create_file(path, size);
	for (size_t at = 0; at < SMALL_POOL; at += GRANULE)
		if (held[at / GRANULE])
			give_back(client, at, GRANULE);
	if (fd < 0 || write_pattern(fd, 0, size))
		ksft_exit_fail_msg("cannot place a file at %#llx\n", (unsigned long long)offset);
	return fd;
}

/* Like the fixture "pool", with a new tdmafs, open to all, as the working directory. */
FIXTURE(fs) {
	struct client c;
};

FIXTURE_SETUP(fs)
{
	ASSERT_TRUE(EVENTUALLY(small_pool_is_free()));
	self->c = client_open();
	ASSERT_EQ(0, enter_tdmafs("pool=0,mode=1777"));
	umask(022);
}

FIXTURE_TEARDOWN_PARENT(fs)
{
	expect_small_pool_back(_metadata);
}

#endif /* SELFTESTS_FILE_TEST_H */
