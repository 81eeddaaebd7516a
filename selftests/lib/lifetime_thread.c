// SPDX-License-Identifier: GPL-2.0-only
/* How one thread's calls affect another that is asleep, exiting or inside a callback. */
#include "lib_test.h"

struct helper {
	struct tdma_allocator *a;
	pthread_t thread;
	atomic_bool ready, stop, finished;
	atomic_int errors;
};

static void *cache_and_sleep(void *context)
{
	struct helper *helper = context;

	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		helper->errors += !!tdma_free(tdma_alloc(helper->a, sample_sizes[i], 0));
	helper->ready = true;
	helper->errors += !EVENTUALLY(helper->stop);
	return NULL;
}

static void start(struct __test_metadata *_metadata, struct helper *helper, void *(*run)(void *))
{
	ASSERT_EQ(0, pthread_create(&helper->thread, NULL, run, helper));
	ASSERT_TRUE(EVENTUALLY(helper->ready));
}

static void stop_and_join(struct __test_metadata *_metadata, struct helper *helper)
{
	helper->stop = true;
	pthread_join(helper->thread, NULL);
	EXPECT_EQ(0, atomic_load(&helper->errors));
}

TEST_F(lib, a_sleeping_threads_cache_fails_no_allocation)
{
	struct helper helper = { .a = self->a };
	void *buffer;

	start(_metadata, &helper, cache_and_sleep);
	EXPECT_EQ(SAMPLE_COUNT, stats_of(self->a).allocations);
	EXPECT_EQ(0, stats_of(self->a).bytes_in_use);
	buffer = tdma_alloc(self->a, SMALL_POOL, 0);
	EXPECT_NE(NULL, buffer);
	EXPECT_EQ(0, tdma_free(buffer));
	stop_and_join(_metadata, &helper);
}

TEST_F(lib, a_sleeping_threads_cache_keeps_no_closed_allocator_alive)
{
	struct helper helper = { .a = self->a };

	start(_metadata, &helper, cache_and_sleep);
	close_empty(_metadata, self->a, 0);
	self->a = NULL;
	EXPECT_TRUE(EVENTUALLY(pool_counter("free_bytes") >= self->pool_free));
	stop_and_join(_metadata, &helper);
}

static pthread_key_t key;

/* Set the key again, so as to run in a second round of destructors, after the library's. */
static void allocate_while_exiting(void *context)
{
	struct helper *helper = context;
	void *buffer = tdma_alloc(helper->a, 100, 0);

	helper->errors += !buffer || tdma_free(buffer);
	if (!atomic_exchange(&helper->finished, true))
		pthread_setspecific(key, helper);
}

static void *cache_and_exit(void *helper)
{
	pthread_setspecific(key, helper);
	return cache_and_sleep(helper);
}

TEST_F(lib, a_thread_may_allocate_while_it_exits)
{
	struct helper helper = { .a = self->a };

	ASSERT_EQ(0, pthread_key_create(&key, allocate_while_exiting));
	start(_metadata, &helper, cache_and_exit);
	stop_and_join(_metadata, &helper);
	EXPECT_EQ(SAMPLE_COUNT + 2, stats_of(self->a).allocations);
}

static void *fail_once(void *context)
{
	struct helper *helper = context;

	helper->errors += *tdma_last_error() || tdma_alloc(helper->a, 1, 77);
	helper->errors += !strstr(tdma_last_error(), "77");
	helper->ready = true;
	return NULL;
}

TEST_F(lib, each_thread_has_its_own_last_error)
{
	struct helper helper = { .a = self->a };

	EXPECT_FAILS(tdma_alloc(self->a, 1, 55), EINVAL, "55");
	start(_metadata, &helper, fail_once);
	stop_and_join(_metadata, &helper);
	EXPECT_HAS(tdma_last_error(), "55");
}

static bool slow_fence(void *context)
{
	struct helper *helper = context;

	helper->ready = true;
	usleep(100 * 1000);
	helper->finished = true;
	return true;
}

static void slow_reporter(void *helper, const struct tdma_event *event)
{
	slow_fence(helper);
}

TEST_F(lib, removing_a_reporter_waits_for_it)
{
	struct helper helper = { .a = self->a };

	EXPECT_EQ(0, tdma_set_reporter(self->a, slow_reporter, &helper));
	start(_metadata, &helper, cache_and_sleep);
	EXPECT_EQ(0, tdma_set_reporter(self->a, NULL, NULL));
	EXPECT_TRUE(atomic_load(&helper.finished));
	stop_and_join(_metadata, &helper);
}

static void *poll_a_fence(void *context)
{
	struct helper *helper = context;
	void *buffer = tdma_alloc(helper->a, 100, 0);

	helper->errors += tdma_add_fence(buffer, slow_fence, helper) || tdma_free(buffer);
	tdma_synchronize(helper->a, -1);
	return NULL;
}

TEST(detaching_waits_for_a_running_fence)
{
	struct helper helper = { .a = tdma_open(NULL) };

	start(_metadata, &helper, poll_a_fence);
	EXPECT_EQ(0, tdma_detach(helper.a));
	EXPECT_TRUE(atomic_load(&helper.finished));
	stop_and_join(_metadata, &helper);
}

static void *use_the_default(void *context)
{
	struct helper *helper = context;

	helper->ready = true;
	while (!helper->stop) {
		struct tdma_allocator *a = tdma_default();
		void *buffer = alloc_filled(a, 100, 1);

		tdma_close(a);
		helper->errors += !buffer || !all_bytes(buffer, 100, 1);
		helper->errors += tdma_requested_size(buffer) != 100 || tdma_free(buffer);
		/* A lookup that races with allocators being opened and closed. */
		helper->errors += tdma_owns(NULL, helper);
	}
	return NULL;
}

TEST_F(lib, the_default_may_be_replaced_while_threads_use_it)
{
	struct helper helpers[2] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		start(_metadata, &helpers[i], use_the_default);
	for (int64_t end = now_ms() + 500, round = 0; round < 8 || now_ms() < end; round++) {
		struct tdma_allocator *a = round % 4 ? tdma_open(NULL) : NULL;

		tdma_set_default(a);
		tdma_close(a);
		usleep(500);
	}
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		stop_and_join(_metadata, &helpers[i]);
	tdma_set_default(NULL);
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
