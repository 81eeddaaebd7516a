// SPDX-License-Identifier: GPL-2.0-only
/* Large buffers while threads contend for an allocator, which turns on its CPU caches. */
#include "lib_test.h"

#define THREADS		8
/* Any class rounds it up, which shows that the caches are active. */
#define ODD_SIZE	(100 * KIB + 64)

FIXTURE(contended) {
	struct tdma_allocator *a;
};

static atomic_bool hook_entered, hook_may_return;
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

static bool rounds_up(struct tdma_allocator *a)
{
	void *buffer = tdma_alloc(a, ODD_SIZE, 0);
	size_t size = tdma_allocated_size(buffer);

	errors += !buffer || size > ODD_SIZE + ODD_SIZE / 4 || tdma_free(buffer);
	return size > ODD_SIZE;
}

/* A hook keeps the lock while the other threads queue for it. The caches stop at a trim. */
static void contend(struct tdma_allocator *a)
{
	pthread_t threads[THREADS];

	errors += !!tdma_trim(a);
	hook_entered = false;
	hook_may_return = false;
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

static bool turn_on_caches(struct tdma_allocator *a)
{
	return EVENTUALLY((contend(a), rounds_up(a)));
}

FIXTURE_SETUP(contended)
{
#ifdef __SANITIZE_ADDRESS__
	SKIP(return, "there are no CPU caches under ASan");
#endif
	self->a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = 256 * MIB,
			    .hooks = &(struct tdma_hooks){ .grant = block_until_told });
	ASSERT_NE(NULL, self->a);
	ASSERT_TRUE(turn_on_caches(self->a));
}

FIXTURE_TEARDOWN(contended)
{
	EXPECT_EQ(0, atomic_load(&errors));
	if (self->a)
		close_empty(_metadata, self->a, 0);
}

TEST_F(contended, a_cached_buffer_is_not_live)
{
	char *buffer;

	/* The first free on a processor starts its cache. */
	for (int i = 0; i < 4; i++) {
		buffer = tdma_alloc(self->a, ODD_SIZE, 0);
		EXPECT_EQ(-EINVAL, tdma_free(buffer + 64));
		EXPECT_EQ(0, tdma_free(buffer));
		buffer = tdma_alloc(self->a, ODD_SIZE, 0);
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(-EINVAL, tdma_free(buffer));
		EXPECT_FALSE(tdma_owns(NULL, buffer + 100));
		EXPECT_EQ(0, stats_of(self->a).bytes_in_use);
	}
}

TEST_F(contended, a_reused_buffer_has_its_own_size_id_and_fences)
{
	static atomic_bool done;
	uint64_t last_id = 0;

	for (size_t size = ODD_SIZE; size < ODD_SIZE + 10; size++) {
		void *buffer;

		EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, ODD_SIZE, 0)));
		buffer = tdma_alloc(self->a, size, 4 * KIB);
		EXPECT_EQ(0, (uintptr_t)buffer % (4 * KIB));
		EXPECT_EQ(size, tdma_requested_size(buffer));
		EXPECT_LT(last_id, tdma_buffer_id(buffer));
		last_id = tdma_buffer_id(buffer);
		EXPECT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
		EXPECT_EQ(0, tdma_free(buffer));
	}
	EXPECT_LE(10 * ODD_SIZE, stats_of(self->a).bytes_fenced);
	done = true;
}

TEST_F(contended, caches_stop_for_a_limit_a_filling_pool_and_calm)
{
	void *half;

	EXPECT_EQ(0, tdma_set_limit(self->a, 200 * MIB));
	contend(self->a);
	EXPECT_FALSE(rounds_up(self->a));
	EXPECT_EQ(0, tdma_set_limit(self->a, 0));

	ASSERT_TRUE(turn_on_caches(self->a));
	half = tdma_alloc(self->a, 128 * MIB, 0);
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 65 * MIB, 0)));
	EXPECT_FALSE(rounds_up(self->a));
	EXPECT_EQ(0, tdma_free(half));

	ASSERT_TRUE(turn_on_caches(self->a));
	for (int i = 0; i < 5000; i++)
		rounds_up(self->a);
	EXPECT_FALSE(rounds_up(self->a));
}

TEST_F(contended, cached_buffers_fail_no_allocation)
{
	void *buffers[100];

	EXPECT_EQ(0, free_all(buffers, alloc_until_full(self->a, ODD_SIZE, buffers, 100)));
	buffers[0] = tdma_alloc(self->a, 256 * MIB, 0);
	EXPECT_NE(NULL, buffers[0]);
	EXPECT_EQ(0, tdma_free(buffers[0]));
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

TEST_F(contended, threads_swap_buffers_while_another_looks_and_stops_the_caches)
{
	pthread_t threads[4];

	EXPECT_EQ(0, tdma_clear_stats(self->a));
	running = ARRAY_SIZE(threads);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, swap_buffers, self->a));
	for (int round = 1; running; round++) {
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
	EXPECT_EQ(ARRAY_SIZE(threads) * STEPS, stats_of(self->a).allocations);
}

TEST_HARNESS_MAIN
