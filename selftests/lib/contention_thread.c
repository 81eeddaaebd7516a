// SPDX-License-Identifier: GPL-2.0-only
/* Large buffers while threads contend for an allocator, which turns on its CPU heaps. */
#include <sched.h>
#include <signal.h>

#include "affinity.h"
#include "lib_test.h"

#define THREADS		8
#define ODD_SIZE	(100 * KIB + 64)

FIXTURE(contended) {
	struct tdma_allocator *a;
};

static atomic_bool hook_entered, hook_may_return = true;
static atomic_int waiters, errors;

static int block_until_told(void *context, struct tdma_grant *grant)
{
	hook_entered = true;
	return EVENTUALLY(hook_may_return) ? 0 : -ETIMEDOUT;
}

static void *allocate_once(void *a)
{
	waiters++;
	errors += !!tdma_free(tdma_alloc(a, 40 * KIB, 0));
	return NULL;
}

/* A CPU heap borrows 8 MiB at once, which shows in the peak. */
static bool uses_cpu_heap(struct tdma_allocator *a)
{
	uint64_t before = stats_of(a).bytes_in_use;

	errors += !!tdma_free(tdma_alloc(a, ODD_SIZE, 0));
	return stats_of(a).peak_bytes_in_use >= before + 8 * MIB;
}

/* The first thread may be the one that blocks. The others queue behind it, until it returns. */
static void queue_up(struct tdma_allocator *a)
{
	pthread_t threads[THREADS];

	waiters = 0;
	for (size_t i = 0; i < THREADS; i++)
		errors += pthread_create(&threads[i], NULL, allocate_once, a) ||
			  !EVENTUALLY(hook_entered);
	errors += !EVENTUALLY(waiters == THREADS);
	usleep(20 * 1000);
	hook_may_return = true;
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* A hook keeps the lock while the other threads queue for it. The CPU heaps stop at a trim. */
static void contend(struct tdma_allocator *a)
{
	/* They stay off for some thousands of calls after they have stopped. */
	errors += !!tdma_trim(a);
	for (int i = 0; i < 5000; i++)
		errors += !!tdma_free(tdma_alloc(a, ODD_SIZE, 0));
	errors += tdma_trim(a) || tdma_clear_stats(a);
	hook_entered = false;
	hook_may_return = false;
	queue_up(a);
}

static bool activate(struct tdma_allocator *a)
{
	return EVENTUALLY((contend(a), uses_cpu_heap(a)));
}

FIXTURE_SETUP(contended)
{
#ifdef __SANITIZE_ADDRESS__
	SKIP(return, "there are no CPU heaps under ASan");
#endif
	self->a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = 256 * MIB,
			    .hooks = &(struct tdma_hooks){ .grant = block_until_told });
	ASSERT_NE(NULL, self->a);
	ASSERT_TRUE(activate(self->a));
}

FIXTURE_TEARDOWN(contended)
{
	EXPECT_EQ(0, atomic_load(&errors));
	if (self->a)
		close_empty(_metadata, self->a, 0);
}

TEST_F(contended, bad_frees_are_refused)
{
	char *buffer = tdma_alloc(self->a, ODD_SIZE, 0);

	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, stats_of(self->a).bytes_in_use);
	EXPECT_EQ(-EINVAL, tdma_free(buffer));

	ASSERT_TRUE(activate(self->a));
	buffer = tdma_alloc(self->a, ODD_SIZE, 0);
	EXPECT_EQ(-EINVAL, tdma_free(buffer + 64));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(contended, buffers_outlive_their_heap)
{
	static atomic_bool done;
	char *buffers[200];
	size_t in_use = 0;

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = tdma_alloc(self->a, ODD_SIZE + i, 4 * KIB);
		ASSERT_EQ(0, buffers[i] ? (uintptr_t)buffers[i] % (4 * KIB) : 1);
	}
	for (size_t i = 1; i < ARRAY_SIZE(buffers); i += 3) {
		EXPECT_EQ(0, tdma_free(buffers[i]));
		buffers[i] = NULL;
	}
	in_use = stats_of(self->a).bytes_in_use;
	EXPECT_EQ(0, tdma_add_fence(buffers[0] + 50 * KIB, flag_is_set, &done));
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		EXPECT_EQ(buffers[i] ? ODD_SIZE + i : 0, tdma_requested_size(buffers[i]));
		in_use -= tdma_allocated_size(buffers[i]);
	}
	EXPECT_EQ(0, in_use);
	EXPECT_EQ(0, tdma_check(self->a));
	EXPECT_EQ(0, free_all((void **)buffers, ARRAY_SIZE(buffers)));
	/* Rounded up to its alignment, as without contention. */
	EXPECT_EQ(104 * KIB, stats_of(self->a).bytes_fenced);
	done = true;
}

/* The free space in the heaps is charged, and so a new peak shows it. */
static uint64_t free_in_heaps(struct tdma_allocator *a)
{
	void *too_large_for_them = tdma_alloc(a, 100 * MIB, 0);
	struct tdma_stats stats = stats_of(a);

	errors += !too_large_for_them || tdma_free(too_large_for_them);
	return stats.peak_bytes_in_use - stats.bytes_in_use;
}

TEST_F(contended, a_heap_that_has_to_grow_keeps_to_its_bound)
{
	void *buffers[3], *gaps[2];

	ASSERT_TRUE(run_on(sched_getcpu()));
	ASSERT_TRUE(activate(self->a));
	for (size_t i = 0; i < 2; i++) {
		gaps[i] = tdma_alloc(self->a, 5 * MIB / 2, 0);
		buffers[i] = tdma_alloc(self->a, ODD_SIZE, 0);
	}
	EXPECT_EQ(0, free_all(gaps, 2));
	/* Its chunk is nearly empty, but has no gap for this. */
	buffers[2] = tdma_alloc(self->a, 3 * MIB, 0);
	EXPECT_GE(stats_of(self->a).bytes_in_use + 8 * MIB, free_in_heaps(self->a));
	EXPECT_EQ(0, free_all(buffers, 3));
}

TEST_F(contended, they_stay_off_under_a_limit_and_in_a_half_full_pool)
{
	void *half;

	EXPECT_EQ(0, tdma_set_limit(self->a, 200 * MIB));
	contend(self->a);
	EXPECT_FALSE(uses_cpu_heap(self->a));
	EXPECT_EQ(0, tdma_set_limit(self->a, 0));

	half = tdma_alloc(self->a, 128 * MIB, 0);
	contend(self->a);
	EXPECT_FALSE(uses_cpu_heap(self->a));
	EXPECT_EQ(0, tdma_free(half));
}

TEST_F(contended, a_child_inherits_their_buffers)
{
	void *buffer = alloc_filled(self->a, ODD_SIZE, 7);
	pid_t child;

	IN_CHILD(child) {
		EXPECT_TRUE(all_bytes(buffer, ODD_SIZE, 7));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, ODD_SIZE, 0)));
		EXPECT_EQ(0, tdma_check(self->a));
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(contended, their_free_space_fails_no_allocation)
{
	void *buffers[100];

	EXPECT_EQ(0, free_all(buffers, alloc_until_full(self->a, ODD_SIZE, buffers, 100)));
	buffers[0] = tdma_alloc(self->a, 256 * MIB, 0);
	EXPECT_NE(NULL, buffers[0]);
	EXPECT_EQ(0, tdma_free(buffers[0]));
}

static void *provide(void *context, size_t length, size_t align)
{
	return aligned_alloc(align, length);
}

static void take_back(void *context, void *base, size_t length)
{
	free(base);
}

static void *allocate_until_blocked(void *a)
{
	while (!hook_entered) {
		errors += !!tdma_free(tdma_alloc(a, ODD_SIZE, 0));
		waiters = 1;
	}
	return NULL;
}

static void block_on_signal(int signal)
{
	block_until_told(NULL, NULL);
}

/* A reserve calls no hook after the open. So a signal stops a thread, often inside the lock. */
static void contend_without_hook(struct tdma_allocator *a)
{
	pthread_t holder;

	hook_entered = false;
	hook_may_return = false;
	waiters = 0;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = block_on_signal }, NULL);
	errors += pthread_create(&holder, NULL, allocate_until_blocked, a) ||
		  !EVENTUALLY(waiters) || pthread_kill(holder, SIGUSR1) ||
		  !EVENTUALLY(hook_entered);
	queue_up(a);
	pthread_join(holder, NULL);
}

/* A provider has no window, and only a reserve gives it a size. */
TEST_F(contended, they_work_in_a_providers_reserve)
{
	struct tdma_provider provider = { .alloc = provide, .free = take_back };
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_PROVIDER, .reserve = 64 * MIB,
					     .provider = &provider);

	ASSERT_NE(NULL, a);
	EXPECT_TRUE(EVENTUALLY((contend_without_hook(a), uses_cpu_heap(a))));
	close_empty(_metadata, a, 64 * MIB);
}

TEST_F(contended, their_buffers_have_slack_if_asked)
{
	struct tdma_hooks hooks = { .grant = block_until_told };
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .flags = TDMA_OPEN_SLACK,
					     .hooks = &hooks);
	void *buffers[24];

	ASSERT_TRUE(activate(a));
	ASSERT_EQ(24, alloc_until_full(a, MIB, buffers, 24));
	/* With its neighbours gone, only a buffer's own slack keeps the next granule. */
	for (size_t i = 24; i--;) {
		EXPECT_EQ(MIB, tdma_allocated_size(buffers[i]));
		EXPECT_TRUE(can_read((char *)buffers[i] + MIB, 64));
		EXPECT_EQ(0, tdma_free(buffers[i]) ?: tdma_trim(a));
	}
	close_empty(_metadata, a, 0);
}

#define STEPS 20000

static void *_Atomic shared[64];
static atomic_int running;

/* A buffer starts and ends with its size, which an overlapping one would overwrite. */
static void *swap_buffers(void *a)
{
	uint64_t seed = (uintptr_t)&seed;

	for (int step = 0; step < STEPS; step++) {
		size_t words = (33 * KIB + random_size(&seed, 19)) / sizeof(size_t);
		size_t *buffer = tdma_alloc(a, words * sizeof(size_t), 0);

		if (!buffer)
			abort();
		buffer[0] = words;
		buffer[words - 1] = words;
		buffer = atomic_exchange(&shared[next_random(&seed) % ARRAY_SIZE(shared)], buffer);
		errors += buffer && buffer[buffer[0] - 1] != buffer[0];
		errors += !!tdma_free(buffer);
	}
	running--;
	return NULL;
}

TEST_F(contended, threads_swap_buffers_while_another_looks_and_dissolves_the_heaps)
{
	uint64_t before = stats_of(self->a).allocations;
	pthread_t threads[4];

	running = ARRAY_SIZE(threads);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, swap_buffers, self->a));
	for (int round = 1; running; round++) {
		if (round % 50 == 25)
			tdma_owns(self->a, shared[round % ARRAY_SIZE(shared)]);
		EXPECT_GE(256 * MIB, stats_of(self->a).bytes_in_use);
		if (round % 50 == 0)
			EXPECT_EQ(0, tdma_check(self->a) ?: tdma_trim(self->a));
		usleep(100);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		EXPECT_EQ(0, tdma_free(shared[i]));
	EXPECT_EQ(ARRAY_SIZE(threads) * STEPS, stats_of(self->a).allocations - before);
}

TEST_HARNESS_MAIN
