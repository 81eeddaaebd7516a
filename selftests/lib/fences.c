// SPDX-License-Identifier: GPL-2.0-only
/* Freeing behind a fence. */
#include <sys/eventfd.h>

#include "lib_test.h"

struct counted_fence {
	int calls;
	int done_at;	/* the call that first returns true; 0 for never */
};

static bool poll_counted(void *context)
{
	struct counted_fence *fence = context;

	return ++fence->calls >= fence->done_at && fence->done_at;
}

/* Whether any of the next few buffers of @size overlaps @held. */
static bool is_reused(struct tdma_allocator *a, void *held, size_t size)
{
	void *buffers[4];
	size_t count = alloc_until_full(a, size, buffers, ARRAY_SIZE(buffers));
	bool reused = false;

	for (size_t i = 0; i < count; i++)
		reused |= overlap(held, size, buffers[i], size);
	free_all(buffers, count);
	return reused;
}

TEST_F(lib, a_fence_on_a_slice_holds_the_whole_buffer)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		size_t size = sample_sizes[i];
		char *buffer = tdma_alloc(self->a, size, 0);
		size_t allocated = tdma_allocated_size(buffer);
		atomic_bool done = false;

		ASSERT_EQ(0, tdma_add_fence(buffer + size - 1, flag_is_set, &done));
		EXPECT_EQ(0, stats_of(self->a).bytes_fenced);
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(-EINVAL, tdma_free(buffer));
		EXPECT_FALSE(tdma_owns(NULL, buffer));
		EXPECT_EQ(0, tdma_trim(self->a));
		EXPECT_FALSE(is_reused(self->a, buffer, size));
		EXPECT_EQ(allocated, stats_of(self->a).bytes_fenced);
		EXPECT_EQ(0, stats_of(self->a).bytes_in_use);
		EXPECT_EQ(0, tdma_check(self->a));

		done = true;
		EXPECT_EQ(0, tdma_trim(self->a));
		EXPECT_EQ(0, stats_of(self->a).bytes_fenced);
		EXPECT_EQ(0, stats_of(self->a).bytes_reserved);
	}
}

TEST_F(lib, a_live_buffer_says_whether_its_fences_are_pending)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		char *buffer = tdma_alloc(self->a, sample_sizes[i], 0);
		char *last = buffer + sample_sizes[i] - 1;
		atomic_bool first = false, second = false;

		EXPECT_FALSE(tdma_is_fenced(buffer));
		ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &first));
		ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &second));
		EXPECT_TRUE(tdma_is_fenced(last));
		second = true;
		EXPECT_TRUE(tdma_is_fenced(buffer));
		first = true;
		EXPECT_FALSE(tdma_is_fenced(last));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(0, stats_of(self->a).bytes_fenced);
	}
}

TEST_F(lib, every_fence_of_a_buffer_must_finish)
{
	void *buffer = tdma_alloc_flags(self->a, GRANULE, 0, TDMA_ALLOC_EXCLUSIVE);
	static const int order[] = { 1, 2, 0 };
	atomic_bool done[3] = { false };

	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done[i]));
	EXPECT_EQ(0, tdma_free(buffer));
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(-ETIMEDOUT, tdma_synchronize(self->a, 0));
		EXPECT_EQ(GRANULE, stats_of(self->a).bytes_reserved);
		done[order[i]] = true;
	}
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
	EXPECT_EQ(0, stats_of(self->a).bytes_reserved);
}

TEST_F(lib, a_slow_fence_does_not_hold_up_a_later_one)
{
	void *slow = tdma_alloc(self->a, 3 * MIB, 0), *fast = tdma_alloc(self->a, 4 * MIB, 0);
	atomic_bool slow_done = false, fast_done = false;

	ASSERT_EQ(0, tdma_add_fence(slow, flag_is_set, &slow_done));
	ASSERT_EQ(0, tdma_add_fence(fast, flag_is_set, &fast_done));
	EXPECT_EQ(0, tdma_free(slow));
	EXPECT_EQ(0, tdma_free(fast));
	fast_done = true;
	EXPECT_EQ(0, tdma_trim(self->a));
	EXPECT_EQ(3 * MIB, stats_of(self->a).bytes_fenced);
	slow_done = true;
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
}

TEST_F(lib, a_finished_fence_is_not_asked_again_and_frees_nothing)
{
	void *buffer = tdma_alloc(self->a, 1000, 0);
	struct counted_fence fence = { .done_at = 5 };

	ASSERT_EQ(0, tdma_add_fence(buffer, poll_counted, &fence));
	EXPECT_EQ(0, tdma_synchronize(self->a, -1));
	EXPECT_EQ(5, fence.calls);
	EXPECT_EQ(1000, tdma_requested_size(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(self->a));
	EXPECT_EQ(5, fence.calls);
}

TEST_F(lib, finished_fences_do_not_pile_up)
{
	atomic_bool done[8] = { false };

	for (int step = 0; step < 2000; step++) {
		void *buffer = tdma_alloc(self->a, 1000, 0);

		done[step % 8] = false;
		done[(step + 4) % 8] = true;
		ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done[step % 8]));
		EXPECT_EQ(0, tdma_free(buffer));
	}
	EXPECT_GT(100 * KIB, stats_of(self->a).bytes_fenced);
	for (int i = 0; i < 8; i++)
		done[i] = true;
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
}

TEST_F(lib, a_descriptor_is_duplicated_and_never_read)
{
	void *buffer = tdma_alloc(self->a, 3 * MIB, 0);
	int event = eventfd(0, EFD_NONBLOCK), given = dup(event), next_fd = dup(event);
	int64_t start = now_ms();
	eventfd_t count;

	close(next_fd);
	ASSERT_EQ(0, tdma_add_fence_fd(buffer, given));
	EXPECT_EQ(FD_CLOEXEC, fcntl(next_fd, F_GETFD));
	close(given);
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(-ETIMEDOUT, tdma_synchronize(self->a, 50));
	EXPECT_LE(start + 50, now_ms());
	EXPECT_FALSE(is_reused(self->a, buffer, 3 * MIB));

	EXPECT_EQ(0, eventfd_write(event, 7));
	EXPECT_EQ(0, tdma_synchronize(self->a, -1));
	EXPECT_EQ(0, stats_of(self->a).bytes_fenced);
	EXPECT_EQ(-1, fcntl(next_fd, F_GETFD));
	ASSERT_EQ(0, eventfd_read(event, &count));
	EXPECT_EQ(7, count);
}

TEST_F(lib, a_bad_fence_holds_nothing)
{
	void *buffer = tdma_alloc(self->a, 1000, 0);

	EXPECT_EQ(-EINVAL, tdma_add_fence(buffer, NULL, NULL));
	EXPECT_EQ(-EBADF, tdma_add_fence_fd(buffer, -1));
	EXPECT_EQ(-EBADF, tdma_add_fence_fd(buffer, 999));
	EXPECT_EQ(-EINVAL, tdma_add_fence_fd(self, STDERR_FILENO));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, stats_of(self->a).bytes_fenced);
}

static bool free_and_finish(void *buffer)
{
	return !tdma_free(buffer);
}

/* A C++ fence that owns a buffer frees it when it is destroyed. */
TEST_F(lib, a_fence_may_free_another_buffer)
{
	void *buffer = tdma_alloc(self->a, MIB, 0), *owned = tdma_alloc(self->a, 3 * MIB, 0);

	ASSERT_EQ(0, tdma_add_fence(buffer, free_and_finish, owned));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_synchronize(self->a, PATIENCE_MS));
}

TEST_F(lib, closing_does_not_release_what_a_fence_holds)
{
	void *buffer = tdma_alloc(self->a, GRANULE, 0);
	static atomic_bool never;
	unsigned char resident;

	ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &never));
	EXPECT_EQ(0, tdma_free(buffer));
	tdma_close(self->a);
	self->a = NULL;
	EXPECT_EQ(0, mincore(buffer, 1, &resident));
	self->pool_free -= on_device() ? GRANULE : 0;
	EXPECT_EQ(self->pool_free, pool_counter("free_bytes"));
}

/* No fixture: what the fence holds comes back only when the process exits. */
TEST(detached_fences_are_never_called_and_hold_for_good)
{
	struct tdma_allocator *a = tdma_open(NULL);
	void *held = tdma_alloc(a, MIB, 0), *live = alloc_filled(a, MIB, 1), *late;
	struct counted_fence fence = { 0 };

	ASSERT_EQ(0, tdma_add_fence(held, poll_counted, &fence));
	ASSERT_EQ(0, tdma_add_fence(live, poll_counted, &fence));
	EXPECT_EQ(0, tdma_free(held));
	EXPECT_EQ(0, tdma_detach(a));
	fence = (struct counted_fence){ .done_at = 1 };

	EXPECT_EQ(-ENODEV, tdma_check(a));
	EXPECT_EQ(-ENODEV, tdma_synchronize(a, -1));
	EXPECT_EQ(-ENODEV, tdma_add_fence(live, poll_counted, &fence));
	EXPECT_TRUE(all_bytes(live, MIB, 1));
	EXPECT_EQ(0, tdma_free(live));
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_FALSE(is_reused(a, held, MIB));
	EXPECT_FALSE(is_reused(a, live, MIB));

	late = tdma_alloc(a, MIB, 0);
	EXPECT_NE(NULL, late);
	EXPECT_EQ(0, tdma_free(late));
	EXPECT_EQ(0, tdma_detach(a));
	tdma_close(a);
	EXPECT_EQ(0, fence.calls);
}

TEST_HARNESS_MAIN
