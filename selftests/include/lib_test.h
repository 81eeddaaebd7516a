/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of libtdma's public interface share. They run on the backend that the
 * environment names, so that one test covers both ordinary memory and the module.
 */
#ifndef SELFTESTS_LIB_TEST_H
#define SELFTESTS_LIB_TEST_H

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <time.h>

#include <kselftest_harness.h>
#include <tdma/ioctl.h>
#include <tdma/tdma.h>

#define KIB		((size_t)1 << 10)
#define MIB		((size_t)1 << 20)
#define GRANULE		(2 * MIB)
#define SMALL_POOL	(64 * MIB)

/* How long to wait for what must happen. Generous, since the guest is emulated. */
#define PATIENCE_MS	10000

/* At least one size for each way in which an allocator may serve a request. */
static const size_t sample_sizes[] = {
	1, 64, 65, 1000, 4096, 32 * KIB, 32 * KIB + 1, 300 * KIB, GRANULE - 1, GRANULE, 5 * MIB + 7,
};

#define SAMPLE_COUNT ARRAY_SIZE(sample_sizes)

/* Expect a call that returns a pointer to fail, and its sentence to hold @words. */
#define EXPECT_FAILS(call, err, words) do {				\
	const void *result_ = (errno = 0, (call));			\
	int errno_ = errno;						\
									\
	EXPECT_EQ(NULL, result_);					\
	EXPECT_EQ(err, errno_);						\
	EXPECT_HAS(tdma_last_error(), words);				\
} while (0)

#define EXPECT_HAS(text, words) expect_has(_metadata, __LINE__, text, words)

static inline void expect_has(struct __test_metadata *_metadata, int line, const char *text,
			      const char *words)
{
	EXPECT_TRUE(text[0] && strstr(text, words))
		TH_LOG("line %d: '%s' lacks '%s'", line, text, words);
}

static inline int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Whether @condition came true in time. */
#define EVENTUALLY(condition) ({					\
	int64_t deadline_ = now_ms() + PATIENCE_MS;			\
	bool true_;							\
									\
	while (!(true_ = (condition)) && now_ms() < deadline_)		\
		usleep(1000);						\
	true_;								\
})

static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

/* From 1 to 2^@bits bytes, with every order of magnitude as likely as another. */
static inline size_t random_size(uint64_t *state, unsigned int bits)
{
	size_t bound = (size_t)1 << (next_random(state) % bits + 1);

	return next_random(state) % bound + 1;
}

static inline bool all_bytes(const void *buffer, size_t size, int byte)
{
	const unsigned char *bytes = buffer;

	return !size || (bytes[0] == (unsigned char)byte && !memcmp(bytes, bytes + 1, size - 1));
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

/* Allocates until that fails, or @room buffers are live. Returns how many are. */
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

/* Returns the child's exit status, or 128 plus the signal that killed it. */
static inline int wait_for(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Runs the block that follows in a child, whose failed EXPECTs count if the test has a fixture. */
#define IN_CHILD(pid) for (bool child_ = !((pid) = fork()); child_; _exit(0))

/* Zeroed memory that forked children share. */
static inline void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

/* Returns the start of what @fd holds, as a string that lasts until the next call. */
static inline const char *text_of(int fd)
{
	static char text[1 << 16];
	ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

	text[length > 0 ? length : 0] = '\0';
	return text;
}

static inline bool on_device(void)
{
	const char *backend = getenv("TDMA_BACKEND");

	return !backend || strcmp(backend, "host");
}

static inline int open_pool_file(const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/tdma/tdma0/%s", name);
	return open(path, flags | O_CLOEXEC);
}

/* One of the first pool's counters in sysfs, or 0 on the host backend. */
static inline uint64_t pool_counter(const char *name)
{
	uint64_t value;
	int fd;

	if (!on_device())
		return 0;
	fd = open_pool_file(name, O_RDONLY);
	if (fd < 0)
		ksft_exit_fail_msg("no %s in sysfs: load tdma, or set TDMA_BACKEND=host\n", name);
	value = strtoull(text_of(fd), NULL, 10);
	close(fd);
	return value;
}

static inline bool set_pool_file(const char *name, const char *value)
{
	int fd = open_pool_file(name, O_WRONLY);
	bool written = write(fd, value, strlen(value)) > 0;

	close(fd);
	return written;
}

/* Leave SMALL_POOL bytes to this program, so that running out of memory takes little time. */
static inline int run_in_small_pool(int argc, char **argv)
{
	struct tdma_ioc_alloc ballast = {
		.size = sizeof(ballast),
		.flags = TDMA_IOC_ALLOC_AT,
		.offset = SMALL_POOL,
		.length = pool_counter("total_bytes") - SMALL_POOL,
	};

	setenv("TDMA_HOST_SIZE", "64M", 1);
	if (on_device() && ballast.length &&
	    ioctl(open("/dev/tdma0", O_RDWR | O_CLOEXEC), TDMA_IOC_ALLOC, &ballast))
		ksft_exit_skip("these tests need a pool that nobody is using (errno %d)\n", errno);
	return test_harness_run(argc, argv);
}

#define OPEN_WITH(...) tdma_open(&(struct tdma_options){ .size = sizeof(struct tdma_options), \
							 __VA_ARGS__ })

/* Close @a, which must be sound and hold nothing but its @reserve. */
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
