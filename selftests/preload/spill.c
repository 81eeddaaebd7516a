// SPDX-License-Identifier: GPL-2.0-only
/* What the preload library does when the pool refuses. */
#include <sys/syscall.h>

#include "preload_test.h"

#define CHUNK (8 * MIB)

static unsigned int ioctls;

/* libtdma finds this one first. */
int ioctl(int fd, unsigned long command, ...)
{
	va_list args;
	void *arg;

	va_start(args, command);
	arg = va_arg(args, void *);
	va_end(args);
	ioctls++;
	return syscall(SYS_ioctl, fd, command, arg);
}

/* Returns all that @action printed on standard error. */
#define ERRORS_OF(action) ({					\
	int file_ = memfd_create("errors", 0), usual_ = dup(2);	\
								\
	dup2(file_, 2);						\
	action;							\
	dup2(usual_, 2);					\
	text_at(path_of_fd(file_));				\
})

/* Returns the last buffer that fitted. */
static char *fill_pool(void)
{
	char *last = NULL;

	for (char *ptr; in_pool(ptr = malloc(CHUNK));)
		last = ptr;
	return last;
}

static bool all_calls_spill(void)
{
	void *ptrs[] = { malloc(CHUNK), calloc(CHUNK, 1), realloc(malloc(1), CHUNK),
			 aligned_alloc(GRANULE, CHUNK), memalign(GRANULE, CHUNK), NULL };
	bool spilled = !posix_memalign(&ptrs[5], GRANULE, CHUNK) && all_bytes(ptrs[1], CHUNK, 0);

	for (size_t i = 0; i < ARRAY_SIZE(ptrs); i++) {
		spilled &= !in_pool(ptrs[i]) && malloc_usable_size(ptrs[i]) >= CHUNK;
		spilled &= i < 3 || !((uintptr_t)ptrs[i] % GRANULE);
		free(ptrs[i]);
	}
	return spilled;
}

TEST(a_full_pool_spills_and_says_so_once)
{
	const char *errors = ERRORS_OF(fill_pool());
	bool spilled;

	EXPECT_HAS(errors, "tdma: spilling to ordinary memory: cannot allocate 8 MiB");
	EXPECT_EQ(1, occurrences(errors, "\n"));
	usleep(50000);
	errors = ERRORS_OF(errno = EDOM; spilled = all_calls_spill() && errno == EDOM);
	EXPECT_TRUE(spilled);
	EXPECT_STREQ("", errors);
}

TEST(a_request_that_fails_anyway_is_no_spill)
{
	const char *errors = ERRORS_OF(free(malloc(SIZE_MAX / 2 + 1)));

	EXPECT_STREQ("", errors);
	EXPECT_TRUE(in_pool(malloc(MIB)));
}

TEST(realloc_spills_and_comes_back)
{
	char *ptr = malloc_filled(CHUNK, 3);

	fill_pool();
	ptr = realloc(ptr, 4 * CHUNK);
	EXPECT_FALSE(in_pool(ptr));
	EXPECT_TRUE(all_bytes(ptr, CHUNK, 3));
	ptr = realloc(ptr, MIB);
	EXPECT_TRUE(in_pool(ptr));
	EXPECT_TRUE(all_bytes(ptr, MIB, 3));
}

TEST(freed_memory_is_used_at_once)
{
	free(fill_pool());
	EXPECT_TRUE(in_pool(malloc(CHUNK)));
}

TEST(a_refusal_does_not_hold_back_smaller_requests)
{
	EXPECT_FALSE(in_pool(malloc(1024 * MIB)));
	EXPECT_TRUE(in_pool(malloc(MIB)));
}

TEST(a_full_pool_is_seldom_asked)
{
	const unsigned int requests = 5000;

	free(fill_pool());
	if (!ioctls)
		SKIP(return, "the host backend makes no ioctl to count");
	ioctls = 0;
	for (unsigned int i = 0; i < requests; i++) {
		void *fits = malloc(LARGE);

		free(malloc(2 * CHUNK));
		free(fits);
	}
	EXPECT_LT(ioctls, requests);
}

TEST(memory_that_another_allocator_frees_is_found)
{
	struct tdma_allocator *other = tdma_open(NULL);
	void *held = tdma_alloc(other, 4 * CHUNK, 0);

	ASSERT_NE(NULL, held);
	if (!tdma_device(other))
		SKIP(return, "allocators do not share the host backend");
	fill_pool();
	tdma_free(held);
	usleep(50000);
	EXPECT_TRUE(in_pool(malloc(CHUNK)));
}

TEST_HARNESS_MAIN
