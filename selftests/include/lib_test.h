/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of libtdma's public interface share. They run on the backend that the
 * environment names, so that one test covers both ordinary memory and the module.
 */
#ifndef SELFTESTS_LIB_TEST_H
#define SELFTESTS_LIB_TEST_H

#include <sys/syscall.h>
#include <tdma/tdma.h>

#include "first_pool.h"

/* At least one size for each way in which an allocator may serve a request. */
static const size_t sample_sizes[] = {
	1, 64, 65, 1000, 4096, 32 * KIB, 32 * KIB + 1, 300 * KIB, GRANULE - 1, GRANULE, 5 * MIB + 7,
};

#define SAMPLE_COUNT ARRAY_SIZE(sample_sizes)

/* Expect a call to return NULL with errno @err, and tdma_last_error() to contain @words. */
#define EXPECT_FAILS(call, err, words) do {				\
	const void *result_ = (errno = 0, (call));			\
	int errno_ = errno;						\
									\
	EXPECT_EQ(NULL, result_);					\
	EXPECT_EQ(err, errno_);						\
	EXPECT_HAS(tdma_last_error(), words);				\
} while (0)

/* From 1 to 2^@bits bytes, with every order of magnitude as likely as another. */
static inline size_t random_size(uint64_t *state, unsigned int bits)
{
	size_t bound = (size_t)1 << (next_random(state) % bits + 1);

	return next_random(state) % bound + 1;
}

static inline void *alloc_filled(struct tdma_allocator *a, size_t size, int byte)
{
	void *buffer = tdma_alloc(a, size, 0);

	return buffer ? memset(buffer, byte, size) : NULL;
}

static inline bool overlap(const void *a, size_t a_size, const void *b, size_t b_size)
{
	return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

/* Returns how many of the frees failed. */
static inline size_t free_all(void *const *buffers, size_t count)
{
	size_t failures = 0;

	for (size_t i = 0; i < count; i++)
		failures += !!tdma_free(buffers[i]);
	return failures;
}

/* Allocate until that fails, or @room buffers are live. Returns how many are. */
static inline size_t alloc_until_full(struct tdma_allocator *a, size_t size, void **buffers,
				      size_t room)
{
	size_t count = 0;

	for (; count < room; count++) {
		buffers[count] = tdma_alloc(a, size, 0);
		if (!buffers[count])
			break;
	}
	return count;
}

static inline struct tdma_stats stats_of(struct tdma_allocator *a)
{
	struct tdma_stats stats = { .size = sizeof(stats) };

	if (tdma_get_stats(a, &stats))
		abort();
	return stats;
}

/* A fence whose context is an atomic_bool. */
static inline bool flag_is_set(void *flag)
{
	return atomic_load((atomic_bool *)flag);
}

/* The kernel does the read, so that neither a fault nor a checker ends the test. */
static inline bool can_read(const void *start, size_t size)
{
	int ends[2];
	bool readable;

	if (pipe(ends))
		abort();
	readable = syscall(SYS_write, ends[1], start, size) == (long)size;
	close(ends[0]);
	close(ends[1]);
	return readable;
}

static inline bool on_device(void)
{
	const char *backend = getenv("TDMA_BACKEND");

	return !backend || strcmp(backend, "host") != 0;
}

/* One of the first pool's counters in sysfs, or 0 on the host backend. */
static inline uint64_t pool_counter(const char *name)
{
	return on_device() ? sysfs_counter(name) : 0;
}

static inline int run_in_small_pool(int argc, char **argv)
{
	setenv("TDMA_HOST_SIZE", "64M", 1);
	if (on_device())
		occupy_rest_of_pool();
	return test_harness_run(argc, argv);
}

#define OPEN_WITH(...) tdma_open(&(struct tdma_options){ .size = sizeof(struct tdma_options), \
							 __VA_ARGS__ })

/* Close @a, which must pass tdma_check() and hold nothing but its @reserve. */
static inline void close_empty(struct __test_metadata *_metadata, struct tdma_allocator *a,
			       size_t reserve)
{
	EXPECT_EQ(0, tdma_check(a))
		TH_LOG("%s", tdma_last_error());
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(0, stats_of(a).bytes_in_use);
	EXPECT_EQ(0, stats_of(a).bytes_fenced);
	EXPECT_EQ(reserve, stats_of(a).bytes_reserved);
	tdma_close(a);
}

/* Each test gets an allocator, and must leave it and the pool as it found them. */
FIXTURE(lib) {
	struct tdma_allocator *a;	/* a test that closes it sets it to NULL */
	uint64_t pool_free;
};

FIXTURE_SETUP(lib)
{
	/* What the last test freed may be quarantined for a moment. */
	ASSERT_TRUE(EVENTUALLY(!pool_counter("quarantined_bytes")));
	self->pool_free = pool_counter("free_bytes");
	self->a = tdma_open(NULL);
	ASSERT_NE(NULL, self->a)
		TH_LOG("%s", tdma_last_error());
}

FIXTURE_TEARDOWN(lib)
{
	if (_metadata->exit_code == KSFT_FAIL)
		return;
	if (self->a)
		close_empty(_metadata, self->a, 0);
	EXPECT_TRUE(EVENTUALLY(pool_counter("free_bytes") >= self->pool_free));
}

#endif /* SELFTESTS_LIB_TEST_H */
