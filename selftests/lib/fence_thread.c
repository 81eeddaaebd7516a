// SPDX-License-Identifier: GPL-2.0-only
/* Fences that threads add and poll at once, and a thread that is cancelled while it polls. */
#include <sys/eventfd.h>

#include "lib_test.h"

#define THREADS	4
#define JOBS	1000
#define DEPTH	20
#define SIZE	(64 * KIB)

static struct worker {
	struct tdma_allocator *a;
	pthread_t thread;
	atomic_bool done[JOBS];
	uint64_t *buffers[JOBS];
	size_t failures;
} workers[THREADS];

/* To a sanitizer the buffer is freed. */
static __attribute__((no_sanitize("address", "thread"))) uint64_t peek(const uint64_t *buffer)
{
	return *buffer;
}

/* It plays its own device, which reads each buffer DEPTH jobs after its free. */
static void *work(void *context)
{
	struct worker *w = context;
	uint64_t id = w - workers;

	for (size_t i = 0; i < JOBS + DEPTH; i++) {
		if (i >= DEPTH) {
			w->failures += peek(w->buffers[i - DEPTH]) != id * JOBS + i - DEPTH;
			w->done[i - DEPTH] = true;
		}
		if (i >= JOBS)
			continue;
		w->buffers[i] = tdma_alloc(w->a, SIZE, 0);
		if (!w->buffers[i])
			abort();
		*w->buffers[i] = id * JOBS + i;
		if (id % 2 ? tdma_add_fence(w->buffers[i], flag_is_set, &w->done[i]) :
			     tdma_add_stream_fence(w->buffers[i], id, flag_is_set, &w->done[i]))
			abort();
		tdma_free(w->buffers[i]);
	}
	return NULL;
}

TEST(no_allocation_fails_while_a_finished_fence_holds_the_memory)
{
	const size_t reserve = 6 * MIB;
	struct tdma_allocator *a = OPEN_WITH(.reserve = reserve);

	ASSERT_LE(THREADS * DEPTH * SIZE, reserve);
	for (struct worker *w = workers; w < workers + THREADS; w++) {
		w->a = a;
		ASSERT_EQ(0, pthread_create(&w->thread, NULL, work, w));
	}
	for (struct worker *w = workers; w < workers + THREADS; w++) {
		pthread_join(w->thread, NULL);
		EXPECT_EQ(0, w->failures);
	}
	close_empty(_metadata, a, reserve);
}

static bool test_cancel(void *done)
{
	pthread_testcancel();
	return flag_is_set(done);
}

static struct {
	struct tdma_allocator *a;
	void *buffer;
	int event;
	bool survived;
} victim;

static void *poll_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	tdma_add_fence_fd(victim.buffer, victim.event);
	tdma_free(tdma_alloc(victim.a, 8 * MIB, 0));
	tdma_trim(victim.a);
	tdma_synchronize(victim.a, 0);
	victim.survived = true;
	pthread_testcancel();
	return NULL;
}

TEST_F(lib, a_cancelled_thread_leaves_no_lock_held)
{
	atomic_bool done = false;
	pthread_t thread;
	void *result;

	victim.a = self->a;
	victim.buffer = tdma_alloc(self->a, KIB, 0);
	victim.event = eventfd(0, 0);
	ASSERT_EQ(0, tdma_add_fence_fd(victim.buffer, victim.event));
	ASSERT_EQ(0, tdma_add_fence(victim.buffer, test_cancel, &done));
	ASSERT_EQ(0, pthread_create(&thread, NULL, poll_while_cancelled, NULL));
	pthread_join(thread, &result);
	EXPECT_EQ(PTHREAD_CANCELED, result);
	ASSERT_TRUE(victim.survived);

	done = true;
	eventfd_write(victim.event, 1);
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
	EXPECT_EQ(0, tdma_free(victim.buffer));
}

TEST_HARNESS_MAIN
