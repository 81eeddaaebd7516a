/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests of the module and of the library share. */
#ifndef SELFTESTS_COMMON_TEST_H
#define SELFTESTS_COMMON_TEST_H

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <time.h>

#include <kselftest_harness.h>
#include <tdma/ioctl.h>

#define KIB		((size_t)1 << 10)
#define MIB		((size_t)1 << 20)
#define GRANULE		((size_t)TDMA_GRANULE_SIZE)
#define SMALL_POOL	(64 * MIB)

/* How long to wait for what must happen. Generous, since the guest is emulated. */
#define PATIENCE_MS	10000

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

static inline bool all_bytes(const void *buffer, size_t size, int byte)
{
	const unsigned char *bytes = buffer;

	return !size || (bytes[0] == (unsigned char)byte && !memcmp(bytes, bytes + 1, size - 1));
}

/* Returns the child's exit status, or 128 plus the signal that killed it. */
static inline int wait_for(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline bool forks_into_child(pid_t *pid)
{
	*pid = fork();
	return !*pid;
}

/* Runs the block that follows in a child, whose failed EXPECTs count if the test has a fixture. */
#define IN_CHILD(pid) for (; forks_into_child(&(pid)); _exit(0))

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

/* The same for a file, which reads as empty if it cannot be opened. */
static inline const char *text_at(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *text = text_of(fd);

	close(fd);
	return text;
}

static inline int open_pool_file(const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/tdma/tdma0/%s", name);
	return open(path, flags | O_CLOEXEC);
}

static inline bool set_pool_file(const char *name, const char *value)
{
	int fd = open_pool_file(name, O_WRONLY);
	bool written = write(fd, value, strlen(value)) > 0;

	close(fd);
	return written;
}

/* One of the first pool's counters in sysfs. */
static inline uint64_t sysfs_counter(const char *name)
{
	int fd = open_pool_file(name, O_RDONLY);
	uint64_t value;

	if (fd < 0)
		ksft_exit_fail_msg("no %s in sysfs: is tdma loaded?\n", name);
	value = strtoull(text_of(fd), NULL, 10);
	close(fd);
	return value;
}

/* Leave the pool's first SMALL_POOL bytes to this program, so that running out is quick. */
static inline void hold_ballast(void)
{
	struct tdma_ioc_alloc ballast = {
		.size = sizeof(ballast),
		.flags = TDMA_IOC_ALLOC_AT,
		.offset = SMALL_POOL,
		.length = sysfs_counter("total_bytes") - SMALL_POOL,
	};

	if (ballast.length &&
	    ioctl(open("/dev/tdma0", O_RDWR | O_CLOEXEC), TDMA_IOC_ALLOC, &ballast))
		ksft_exit_skip("these tests need a pool that nobody is using (errno %d)\n", errno);
}

#endif /* SELFTESTS_COMMON_TEST_H */
