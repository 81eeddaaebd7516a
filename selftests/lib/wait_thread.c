// SPDX-License-Identifier: GPL-2.0-only
/* Waiting for memory that another thread or a fence holds. */
#include <sys/time.h>

#include "lib_test.h"

#define DELAY_MS 100

static void *free_later(void *buffer)
{
	usleep(DELAY_MS * 1000);
	tdma_free(buffer);
	return NULL;
}

static void expect_woken_by_free(struct __test_metadata *_metadata, struct tdma_allocator *a,
				 size_t size)
{
	void *buffer = tdma_alloc(a, size, 0);
	int64_t start = now_ms();
	pthread_t thread;

	ASSERT_NE(NULL, buffer);
	ASSERT_EQ(0, pthread_create(&thread, NULL, free_later, buffer));
	buffer = tdma_alloc_wait(a, size, 0, 0, -1);
	EXPECT_NE(NULL, buffer);
	EXPECT_LE(start + DELAY_MS, now_ms());
	pthread_join(thread, NULL);
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, a_free_on_another_thread_ends_the_wait)
{
	expect_woken_by_free(_metadata, self->a, 40 * MIB);
}

TEST_F(lib, so_it_does_under_a_limit)
{
	EXPECT_EQ(0, tdma_set_limit(self->a, 1500));
	expect_woken_by_free(_metadata, self->a, 1024);
}

TEST_F(lib, so_it_does_in_a_reserve)
{
	struct tdma_allocator *a = OPEN_WITH(.reserve = GRANULE);

	expect_woken_by_free(_metadata, a, GRANULE);
	close_empty(_metadata, a, GRANULE);
}

static bool time_has_come(void *when_ms)
{
	return now_ms() >= *(int64_t *)when_ms;
}

TEST_F(lib, a_fence_that_finishes_ends_the_wait)
{
	void *buffer = tdma_alloc(self->a, 40 * MIB, 0);
	int64_t when = now_ms() + DELAY_MS;

	ASSERT_EQ(0, tdma_add_fence(buffer, time_has_come, &when));
	EXPECT_EQ(0, tdma_free(buffer));
	buffer = tdma_alloc_wait(self->a, 40 * MIB, 0, 0, PATIENCE_MS);
	EXPECT_NE(NULL, buffer);
	EXPECT_LE(when, now_ms());
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, the_time_runs_out)
{
	void *buffer = tdma_alloc(self->a, 40 * MIB, 0);
	int64_t start = now_ms();

	EXPECT_FAILS(tdma_alloc_wait(self->a, 40 * MIB, 0, 0, DELAY_MS), ETIMEDOUT, "40 MiB");
	EXPECT_LE(start + DELAY_MS, now_ms());
	EXPECT_GT(start + PROMPT_MS, now_ms());
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, what_can_never_fit_fails_at_once)
{
	size_t total = stats_of(self->a).bytes_total;

	EXPECT_FAILS(tdma_alloc_wait(self->a, total + 1, 0, 0, -1), ENOMEM, "too large");
	EXPECT_FAILS(tdma_alloc_wait(self->a, 64, 3, 0, -1), EINVAL, "align");
	EXPECT_EQ(0, tdma_set_limit(self->a, MIB));
	EXPECT_FAILS(tdma_alloc_wait(self->a, MIB + 1, 0, 0, -1), EDQUOT, "limit");
}

static void ignore_signal(int number)
{
}

TEST_F(lib, a_signal_ends_the_wait)
{
	struct itimerval often = { .it_interval.tv_usec = 50000, .it_value.tv_usec = 50000 };
	struct sigaction action = { .sa_handler = ignore_signal };
	void *buffer = tdma_alloc(self->a, 40 * MIB, 0);

	ASSERT_EQ(0, sigaction(SIGALRM, &action, NULL));
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &often, NULL));
	EXPECT_FAILS(tdma_alloc_wait(self->a, 40 * MIB, 0, 0, PATIENCE_MS), EINTR, "");
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	EXPECT_EQ(0, tdma_free(buffer));
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
