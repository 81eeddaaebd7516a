// SPDX-License-Identifier: GPL-2.0-only
/* How often fences are polled, and what that rationing may overlook. */
#include <poll.h>
#include <sys/eventfd.h>

#include "lib_test.h"

#define SIZE		(64 * KIB)
/* These tests use ordinary memory, and touch none of it. A guest is slow, and may be 32-bit. */
#define MANY		(on_device() || sizeof(long) == 4 ? 2000UL : 20000UL)
#define POLLS_EACH	8

enum kind { UNORDERED, ONE_STREAM, MANY_STREAMS, DESCRIPTOR };

/* A job is a fence's context. The first @finished have finished, and so has the @chosen one. */
static size_t polls, queued, finished, chosen = SIZE_MAX;
static int event;

static bool job_is_done(void *job)
{
	polls++;
	return (size_t)job < finished || (size_t)job == chosen;
}

static bool never(void *unused)
{
	polls++;
	return false;
}

/* The library's calls come here. */
int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };

	polls++;
	return ppoll(fds, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}

static int fence(void *buffer, enum kind kind)
{
	size_t job = queued++;

	if (kind == UNORDERED)
		return tdma_add_fence(buffer, job_is_done, (void *)job);
	if (kind == DESCRIPTOR)
		return tdma_add_fence_fd(buffer, event);
	return tdma_add_stream_fence(buffer, kind == ONE_STREAM ? 0 : job / 3, job_is_done,
				     (void *)job);
}

static bool submit(struct tdma_allocator *a, size_t size, enum kind kind)
{
	void *buffer = tdma_alloc(a, size, 0);

	return buffer && !fence(buffer, kind) && !tdma_free(buffer);
}

static bool submit_stuck(struct tdma_allocator *a, size_t size)
{
	void *buffer = tdma_alloc(a, size, 0);

	return buffer && !tdma_add_fence(buffer, never, NULL) && !tdma_free(buffer);
}

static void finish_all(void)
{
	finished = queued;
	eventfd_write(event, 1);
}

static struct tdma_allocator *open_host(size_t reserve)
{
	return OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = MANY * SIZE + 256 * MIB,
			 .reserve = reserve);
}

FIXTURE(any) {
	struct tdma_allocator *a;
};

FIXTURE_VARIANT(any) {
	enum kind kind;
};

FIXTURE_VARIANT_ADD(any, unordered) { UNORDERED };
FIXTURE_VARIANT_ADD(any, one_stream) { ONE_STREAM };
FIXTURE_VARIANT_ADD(any, many_streams) { MANY_STREAMS };
FIXTURE_VARIANT_ADD(any, descriptor) { DESCRIPTOR };

FIXTURE_SETUP(any)
{
	event = eventfd(0, 0);
	self->a = open_host(0);
	ASSERT_NE(NULL, self->a);
}

FIXTURE_TEARDOWN(any)
{
	finish_all();
	if (self->a)
		close_empty(_metadata, self->a, 0);
}

TEST_F(any, a_growing_heap_polls_linearly)
{
	for (size_t size = KIB; size <= MIB; size *= 32) {
		size_t count = size < SIZE ? MANY : MANY * SIZE / size / 2;

		polls = 0;
		for (size_t i = 0; i < count; i++)
			ASSERT_TRUE(submit(self->a, size, variant->kind));
		EXPECT_LT(0, polls);
		EXPECT_GT(POLLS_EACH * queued, polls);
	}
}

TEST_F(any, frees_after_the_close_poll_linearly_and_the_last_releases_all)
{
	void **buffers = calloc(MANY, sizeof(*buffers));
	unsigned char resident;

	ASSERT_EQ(MANY, alloc_until_full(self->a, KIB, buffers, MANY));
	for (size_t i = 0; i < MANY; i++)
		ASSERT_EQ(0, fence(buffers[i], variant->kind));
	tdma_close(self->a);
	self->a = NULL;
	polls = 0;
	EXPECT_EQ(0, free_all(buffers + 1, MANY - 1));
	EXPECT_GT(POLLS_EACH * MANY, polls);

	finish_all();
	EXPECT_EQ(0, mincore(buffers[0], 1, &resident));
	EXPECT_EQ(0, tdma_free(buffers[0]));
	EXPECT_EQ(-1, mincore(buffers[0], 1, &resident));
	free(buffers);
}

/* The polls of 1,000 allocations from a full reserve, before each of which one job finishes. */
static size_t polls_when_full(struct __test_metadata *_metadata, size_t pending, enum kind kind,
			      size_t stuck)
{
	struct tdma_allocator *a = open_host(pending * SIZE);
	size_t result;

	for (size_t i = 0; i < pending; i++)
		ASSERT_TRUE(i < stuck ? submit_stuck(a, SIZE) : submit(a, SIZE, kind));
	polls = 0;
	for (int i = 0; i < 1000; i++) {
		finished++;
		ASSERT_TRUE(submit(a, SIZE, kind));
	}
	result = polls;
	finish_all();
	tdma_close(a);
	return result;
}

TEST(a_full_reserve_polls_the_same_however_many_are_pending)
{
	for (enum kind kind = UNORDERED; kind <= MANY_STREAMS; kind++) {
		for (size_t stuck = 0; stuck <= 4; stuck += 4) {
			EXPECT_GT(1000 * POLLS_EACH, polls_when_full(_metadata, 32, kind, stuck));
			EXPECT_GT(1000 * POLLS_EACH, polls_when_full(_metadata, 2048, kind, stuck));
		}
	}
}

TEST(a_failing_allocation_polls_one_fence_of_a_stream)
{
	struct tdma_allocator *a = open_host(2048 * SIZE);

	while (submit(a, SIZE, ONE_STREAM))
		continue;
	EXPECT_EQ(2048, queued);
	polls = 0;
	EXPECT_FAILS(tdma_alloc(a, SIZE, 0), ENOMEM, "held by fences");
	EXPECT_GT(POLLS_EACH, polls);
	finish_all();
	close_empty(_metadata, a, 2048 * SIZE);
}

TEST(an_allocation_finds_the_one_fence_that_has_finished)
{
	for (size_t reserve = 0; reserve <= 32 * MIB; reserve += 32 * MIB) {
		struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST,
						     .host_size = 32 * MIB, .reserve = reserve);
		size_t first = queued, count;

		while (submit(a, SIZE, UNORDERED))
			continue;
		count = queued - first;
		ASSERT_LT(400, count);
		for (size_t i = 1; i < 100; i++) {
			chosen = first + i * 211 % 401;
			EXPECT_TRUE(submit(a, SIZE, UNORDERED));
			EXPECT_FALSE(submit(a, SIZE, UNORDERED));
		}
		finish_all();
		close_empty(_metadata, a, reserve);
	}
}

/* The worst case for rationing: many stuck fences that hold little, and a few that hold a lot. */
TEST(stuck_fences_cost_the_others_few_polls_and_little_memory)
{
	for (size_t stuck = 10; stuck <= 1000; stuck *= 10) {
		struct tdma_allocator *a = open_host(0);
		size_t before;

		for (size_t i = 0; i < stuck; i++)
			ASSERT_TRUE(submit_stuck(a, 64));
		before = stats_of(a).bytes_reserved;
		polls = 0;
		for (int i = 0; i < 1000; i++) {
			ASSERT_TRUE(submit(a, 4 * MIB, UNORDERED));
			finished = queued < 3 ? 0 : queued - 3;
		}
		EXPECT_GT(POLLS_EACH * (1000 + stuck), polls);
		EXPECT_GE(before + 5 * 4 * MIB + stuck * 64 * KIB, stats_of(a).bytes_reserved);
		tdma_detach(a);
		tdma_close(a);
	}
}

TEST(cached_blocks_that_fill_a_limit_cost_few_polls)
{
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .limit = MANY * 64 + MIB,
					     .flags = TDMA_OPEN_LIMIT_FENCED);

	for (size_t i = 0; i < MANY; i++)
		ASSERT_TRUE(submit_stuck(a, 64));
	polls = 0;
	for (int i = 0; i < 100; i++) {
		void *small = tdma_alloc(a, 32 * KIB, 0), *large;

		EXPECT_EQ(0, tdma_free(small));
		large = tdma_alloc(a, MIB, 0);
		EXPECT_TRUE(small && large && !tdma_free(large));
	}
	EXPECT_GT(100 * 64, polls);
	tdma_detach(a);
	tdma_close(a);
}

TEST(streams_that_have_drained_leave_nothing)
{
	struct tdma_allocator *a = open_host(0);
	size_t bookkeeping = 0;

	for (size_t i = 0; i < MANY; i++) {
		ASSERT_TRUE(submit(a, KIB, MANY_STREAMS));
		finished = queued;
		if (i == 100)
			bookkeeping = stats_of(a).bookkeeping_bytes;
	}
	EXPECT_GT(bookkeeping + 4 * KIB, stats_of(a).bookkeeping_bytes);
	close_empty(_metadata, a, 0);
}

TEST_HARNESS_MAIN
