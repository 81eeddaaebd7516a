// SPDX-License-Identifier: GPL-2.0-only
/* Imports beside other threads that allocate, look up stale pointers, or resize the file. */
#include "lib_files.h"

#define THREADS	4
#define ROUNDS	300
#define RACE_MS	2000

static struct tdma_allocator *allocator;
static void *_Atomic passed;
static atomic_int failures;
static atomic_bool stop;

/* Each buffer is freed by whichever thread comes next, and its address is soon used again. */
static void *import_and_pass(void *file)
{
	for (int i = 0; i < ROUNDS; i++) {
		void *import = tdma_import(allocator, *(int *)file, 0);
		void *own = tdma_alloc(allocator, i % 2 ? 100 : 100 * KIB, 0);

		failures += !own || tdma_requested_size(import) != 3 * MIB;
		import = atomic_exchange(&passed, import);
		failures += tdma_free(import) || tdma_free(own);
		tdma_owns(allocator, import);
	}
	return NULL;
}

TEST_F(lib, threads_import_and_free_for_each_other)
{
	pthread_t threads[THREADS];
	int fd = new_file(3 * MIB);

	allocator = self->a;
	for (int i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, import_and_pass, &fd));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(0, atomic_load(&failures));
	EXPECT_EQ(0, tdma_free(passed));
	close(fd);
}

static void *keep_resizing(void *file)
{
	for (int i = 0; !stop; i++)
		failures += ftruncate(*(int *)file, i % 2 ? 4096 : 64 * KIB) && errno != EBUSY;
	return NULL;
}

TEST_F(lib, an_import_never_reaches_past_the_end_of_a_file_that_was_shrinking)
{
	pthread_t resizer;
	int fd;

	if (!on_device())
		SKIP(return, "only a pool's file cannot shrink once it is mapped");
	fd = new_file(4096);
	ASSERT_EQ(0, pthread_create(&resizer, NULL, keep_resizing, &fd));
	for (int64_t end = now_ms() + RACE_MS; now_ms() < end;) {
		char *buffer = tdma_import(self->a, fd, 0);

		ASSERT_NE(NULL, buffer)
			TH_LOG("%s", tdma_last_error());
		EXPECT_LE(tdma_requested_size(buffer), lseek(fd, 0, SEEK_END));
		EXPECT_EQ(0, buffer[tdma_requested_size(buffer) - 1]);
		EXPECT_EQ(0, tdma_free(buffer));
	}
	stop = true;
	pthread_join(resizer, NULL);
	EXPECT_EQ(0, atomic_load(&failures));
	close(fd);
}

int main(int argc, char **argv)
{
	return run_with_files(argc, argv);
}
