// SPDX-License-Identifier: GPL-2.0-only
/* fork() and exec keep their meaning under the preload library, whatever TDMA_MIN_SIZE is. */
#include "preload_test.h"

static char *handlers_buffer;

static void allocate_in_handler(void)
{
	if (handlers_buffer)
		free(malloc_filled(MIB, 0));
}

static void write_in_child(void)
{
	allocate_in_handler();
	if (handlers_buffer)
		memset(handlers_buffer, 'c', MIB);
}

static void register_handlers(void)
{
	pthread_atfork(allocate_in_handler, allocate_in_handler, write_in_child);
}

/* Before the preload library's constructors, as another library's constructor would be. */
static void (*const early)(void) __attribute__((section(".preinit_array"), used)) =
	register_handlers;

TEST(neither_process_sees_the_others_writes)
{
	char *ptr = malloc_filled(3 * MIB, 1);
	int written[2];
	pid_t child;
	char byte;

	ASSERT_TRUE(in_pool(ptr));
	ASSERT_EQ(0, pipe(written));
	IN_CHILD(child) {
		if (read(written[0], &byte, 1) != 1 || !all_bytes(ptr, 3 * MIB, 1))
			_exit(1);
		memset(ptr, 3, 3 * MIB);
	}
	memset(ptr, 2, 3 * MIB);
	ASSERT_EQ(1, write(written[1], "", 1));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(all_bytes(ptr, 3 * MIB, 2));
}

/* Returns 0 if this process and @more generations below it can use what they inherit. */
static int use_inherited(char *ptr, size_t size, int more)
{
	char *small = malloc_filled(LARGE / 2, 5);
	pid_t child;

	if (malloc_usable_size(ptr) < size)
		return 1;
	ptr = realloc(ptr, 2 * size);
	if (!in_pool(ptr) || !all_bytes(ptr, size, 4))
		return 2;
	memset(ptr, 4, 2 * size);
	if (more) {
		IN_CHILD(child)
			_exit(use_inherited(ptr, 2 * size, more - 1));
		if (wait_for(child))
			return 3;
	}
	free(small);
	free(ptr);
	return 0;
}

TEST(descendants_resize_what_they_inherit)
{
	EXPECT_EQ(0, use_inherited(malloc_filled(MIB, 4), MIB, 3));
}

static int use_between_windows(char *inherited, char *spilled, bool resize)
{
	char *own = malloc(MIB);

	if (!(own < spilled && spilled < inherited))
		return KSFT_SKIP;
	if (malloc_usable_size(spilled) < 1024 * MIB)
		return 1;
	if (resize)
		spilled = realloc(spilled, 100);
	if (!all_bytes(spilled, 100, 6))
		return 1;
	errno = 0;
	free(spilled);
	return errno;
}

/* A buffer that is too large for the pool gets mapped after the parent's, before the child's. */
TEST(other_memory_may_lie_between_buffers)
{
	char *inherited = malloc(MIB), *spilled = malloc(1024 * MIB);
	pid_t child;
	int status;

	ASSERT_NE(NULL, spilled);
	memset(spilled, 6, 100);
	for (int resize = 0; resize < 2; resize++) {
		IN_CHILD(child)
			_exit(use_between_windows(inherited, spilled, resize));
		status = wait_for(child);
		if (status == KSFT_SKIP)
			SKIP(return, "the spilled buffer was placed elsewhere");
		EXPECT_EQ(0, status);
	}
}

TEST(earlier_handlers_allocate_and_write)
{
	pid_t child;

	handlers_buffer = malloc_filled(MIB, 'p');
	ASSERT_TRUE(in_pool(handlers_buffer));
	IN_CHILD(child)
		_exit(!all_bytes(handlers_buffer, MIB, 'c'));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(all_bytes(handlers_buffer, MIB, 'p'));
}

static void *try_lock(void *stream)
{
	return ftrylockfile(stream) ? NULL : stream;
}

static void *churn(void *stop)
{
	for (size_t i = 0; !*(atomic_bool *)stop; i++)
		free(realloc(malloc(LARGE + i % MIB), 1 + i * 4099 % MIB));
	return NULL;
}

/* glibc resets the streams' locks in the child of a process with threads, before any handler. */
TEST(a_child_does_not_unlock_its_parents_stream)
{
	FILE *stream = fopen("/dev/null", "w");
	atomic_bool stopped = true;
	pthread_t thread;
	void *locked;
	pid_t child;

	ASSERT_EQ(0, pthread_create(&thread, NULL, churn, &stopped));
	flockfile(stream);
	IN_CHILD(child)
		continue;
	EXPECT_EQ(0, wait_for(child));
	ASSERT_EQ(0, pthread_create(&thread, NULL, try_lock, stream));
	pthread_join(thread, &locked);
	EXPECT_EQ(NULL, locked);
}

TEST(forks_while_threads_allocate)
{
	atomic_bool stop = false;
	pthread_t threads[2];
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn, &stop));
	for (int i = 0; i < 20; i++) {
		IN_CHILD(child)
			_exit(!in_pool(malloc_filled(MIB, 1)));
		EXPECT_EQ(0, wait_for(child));
	}
	stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

TEST(a_new_program_is_preloaded_and_inherits_no_pool)
{
	char *script = malloc(MIB);
	pid_t child;

	ASSERT_TRUE(in_pool(script));
	/* Or the shell might open the pool for itself. */
	setenv("TDMA_MIN_SIZE", "1T", 1);
	snprintf(script, MIB,
		 "grep -q tdma-preload /proc/$$/maps && ! ls -l /proc/$$/fd | grep /dev/tdma");
	EXPECT_EQ(0, system(script));	/* NOLINT(cert-env33-c): it does not fork() */
	IN_CHILD(child)
		_exit(execl("/bin/sh", "sh", "-c", script, NULL));
	EXPECT_EQ(0, wait_for(child));
}

TEST(a_daemon_closes_every_descriptor)
{
	char *old = malloc_filled(MIB, 8), *new;
	pid_t child;

	closefrom(3);
	new = malloc_filled(16 * MIB, 9);
	IN_CHILD(child)
		_exit(!all_bytes(old, MIB, 8) || !all_bytes(new, 16 * MIB, 9));
	EXPECT_EQ(0, wait_for(child));
	free(old);
	free(new);
}

TEST_HARNESS_MAIN
