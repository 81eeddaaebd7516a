// SPDX-License-Identifier: GPL-2.0-only
/* Which fences form a stream, fences that share a descriptor, and a limit that counts fences. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib_test.h"

#define MAX_FILES	256
#define DUPFD_QUERY	1027
#ifdef SYS_fcntl64
#define FCNTL_NUMBER	SYS_fcntl64
#else
#define FCNTL_NUMBER	SYS_fcntl
#endif

static size_t fenced_after_trim(struct tdma_allocator *a)
{
	tdma_trim(a);
	return stats_of(a).bytes_fenced;
}

static int free_on_stream(struct tdma_allocator *a, size_t size, uint64_t stream,
			  bool (*done)(void *context), void *context)
{
	void *buffer = tdma_alloc(a, size, 0);

	return tdma_add_stream_fence(buffer, stream, done, context) ?: tdma_free(buffer);
}

static int free_on_fd(struct tdma_allocator *a, size_t size, int fd)
{
	void *buffer = tdma_alloc(a, size, 0);
	int err = tdma_add_fence_fd(buffer, fd);

	tdma_free(buffer);
	return err;
}

static bool at_once(void *unused)
{
	return true;
}

TEST_F(lib, a_stuck_fence_holds_up_only_its_own_stream)
{
	void *unordered = tdma_alloc(self->a, 16 * KIB, 0);
	atomic_bool stuck = false, done = true;

	ASSERT_EQ(0, free_on_stream(self->a, KIB, 0, flag_is_set, &stuck));
	ASSERT_EQ(0, free_on_stream(self->a, 2 * KIB, 0, flag_is_set, &done));
	ASSERT_EQ(0, free_on_stream(self->a, 4 * KIB, 1ULL << 32, flag_is_set, &done));
	ASSERT_EQ(0, free_on_stream(self->a, 8 * KIB, 0, at_once, NULL));
	ASSERT_EQ(0, tdma_add_fence(unordered, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(unordered));
	EXPECT_EQ(3 * KIB, fenced_after_trim(self->a));
	EXPECT_EQ(-ETIMEDOUT, tdma_synchronize(self->a, 0));
	stuck = true;
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
}

TEST_F(lib, each_fence_of_a_stream_must_finish_itself)
{
	atomic_bool done[3] = { false, false, true };

	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, free_on_stream(self->a, KIB, 7, flag_is_set, &done[i]));
	done[0] = true;
	EXPECT_EQ(2 * KIB, fenced_after_trim(self->a));
	done[1] = true;
	EXPECT_EQ(0, fenced_after_trim(self->a));
}

static bool add_another(void *buffer)
{
	return !tdma_add_stream_fence(buffer, 0, add_another, buffer);
}

TEST(a_poll_ends_though_each_fence_adds_another)
{
	struct tdma_allocator *a = tdma_open(NULL);
	void *buffer = tdma_alloc(a, KIB, 0);

	ASSERT_TRUE(add_another(buffer));
	EXPECT_EQ(0, tdma_synchronize(a, 0));
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 8 * MIB, 0)));
	EXPECT_EQ(0, tdma_detach(a));
}

TEST_F(lib, a_failure_sets_the_message_and_a_success_does_not)
{
	void *buffer = tdma_alloc(self->a, KIB, 0);
	atomic_bool done = false;

	EXPECT_EQ(-EBADF, tdma_add_fence_fd(buffer, 999));
	EXPECT_HAS(tdma_last_error(), "descriptor 999");
	EXPECT_EQ(-EINVAL, tdma_add_fence(self, flag_is_set, &done));
	EXPECT_HAS(tdma_last_error(), "no live buffer");
	EXPECT_EQ(-EINVAL, tdma_add_stream_fence(buffer, 0, NULL, NULL));
	EXPECT_EQ(0, tdma_add_stream_fence(buffer, 0, flag_is_set, &done));
	EXPECT_HAS(tdma_last_error(), "callback is NULL");
	EXPECT_EQ(-ETIMEDOUT, tdma_synchronize(self->a, 0));
	EXPECT_HAS(tdma_last_error(), "still pending");
	EXPECT_EQ(-EINVAL, tdma_detach(NULL));
	EXPECT_HAS(tdma_last_error(), "allocator");
	done = true;
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
	EXPECT_EQ(0, tdma_free(buffer));
}

static bool done_at_poll(void *polls_left)
{
	return !--*(int *)polls_left;
}

TEST(a_limit_that_counts_fences_gives_back_pressure)
{
	struct tdma_allocator *a = OPEN_WITH(.limit = 8 * MIB, .flags = TDMA_OPEN_LIMIT_FENCED);
	atomic_bool done = false;
	int polls_left[50];

	ASSERT_NE(NULL, a);
	for (int i = 0; i < 50; i++) {
		void *buffer = tdma_alloc_wait(a, 4 * MIB, 0, 0, PATIENCE_MS);

		polls_left[i] = 10;
		ASSERT_EQ(0, tdma_add_stream_fence(buffer, 0, done_at_poll, &polls_left[i]));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_GE(8 * MIB, stats_of(a).bytes_fenced);
	}
	EXPECT_EQ(0, tdma_synchronize(a, -1));

	EXPECT_EQ(0, free_on_stream(a, 6 * MIB, 0, flag_is_set, &done));
	EXPECT_FAILS(tdma_alloc(a, 4 * MIB, 0), EDQUOT, "6 MiB held by fences");
	EXPECT_FAILS(tdma_alloc_wait(a, 4 * MIB, 0, 0, 1), ETIMEDOUT, "limit");
	done = true;
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 4 * MIB, 0) ?: &done));
	close_empty(_metadata, a, 0);
}

/* Makes a system call fail, unless @command is set and its second argument is another. */
static int refuse(int number, int command, int err)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, command, 0, !!command),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | err),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(steps), steps };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ?:
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < MAX_FILES; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

FIXTURE(files) {
	struct tdma_allocator *a;
	int descriptors;
};

FIXTURE_VARIANT(files) {
	bool no_query, no_epoll;
};

FIXTURE_VARIANT_ADD(files, this_kernel) { false, false };
FIXTURE_VARIANT_ADD(files, old_kernel) { true, false };
FIXTURE_VARIANT_ADD(files, no_way_to_compare) { true, true };

FIXTURE_SETUP(files)
{
	struct rlimit limit = { MAX_FILES, MAX_FILES };

	if ((variant->no_query && refuse(FCNTL_NUMBER, DUPFD_QUERY, EINVAL)) ||
	    (variant->no_epoll && refuse(SYS_epoll_create1, 0, EPERM)))
		SKIP(return, "there are no seccomp filters");
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	self->a = tdma_open(NULL);
	ASSERT_NE(NULL, self->a);
	self->descriptors = open_descriptors();
}

FIXTURE_TEARDOWN(files)
{
	if (!self->a)
		return;
	tdma_trim(self->a);
	EXPECT_EQ(self->descriptors, open_descriptors());
	close_empty(_metadata, self->a, 0);
}

static void signal_and_close(int event)
{
	eventfd_write(event, 1);
	close(event);
}

TEST_F(files, a_few_eventfds_fence_any_number_of_buffers)
{
	int events[] = { eventfd(0, 0), eventfd(0, 0) }, err = 0;

	for (int i = 0; i < 1100 && !err; i++)
		err = free_on_fd(self->a, KIB, events[i % 2]);
	EXPECT_EQ(variant->no_epoll ? -EMFILE : 0, err);
	signal_and_close(events[1]);
	if (!err)
		EXPECT_EQ(550 * KIB, fenced_after_trim(self->a));
	signal_and_close(events[0]);
}

TEST_F(files, a_reused_number_is_another_fence)
{
	int first = eventfd(0, 0), second = eventfd(0, 0), number = dup(first);

	EXPECT_EQ(0, free_on_fd(self->a, KIB, number));
	dup2(second, number);
	EXPECT_EQ(0, free_on_fd(self->a, 2 * KIB, number));
	dup2(first, number);
	EXPECT_EQ(0, free_on_fd(self->a, 4 * KIB, number));
	close(number);
	EXPECT_EQ(-EBADF, free_on_fd(self->a, 8 * KIB, number));

	EXPECT_EQ(7 * KIB, fenced_after_trim(self->a));
	eventfd_write(second, 1);
	EXPECT_EQ(5 * KIB, fenced_after_trim(self->a));
	signal_and_close(first);
	close(second);
}

TEST_F(files, finished_fences_give_their_descriptors_up)
{
	int stuck = eventfd(0, 0), copies[100];

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		copies[i] = dup(stuck);
		ASSERT_EQ(0, free_on_fd(self->a, KIB, copies[i]));
	}
	for (int i = 0; i < 300; i++) {
		int event = eventfd(1, 0);

		ASSERT_EQ(0, free_on_fd(self->a, 64, event));
		close(event);
	}
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		close(copies[i]);
	signal_and_close(stuck);
}

TEST_HARNESS_MAIN
