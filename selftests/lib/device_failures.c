// SPDX-License-Identifier: GPL-2.0-only
/* The module's record of failures has each call that lacked pool memory or quota, and no other. */
#include <pthread.h>

#include "lib_test.h"

#define BLOCK		4096
#define MOST_BLOCKS	(SMALL_POOL / 1024)

/* The call must fail with @err, and add @records to the pool's count. */
#define EXPECT_RECORDS(records, call, err, words) do {			\
	uint64_t before_ = pool_counter("failures");			\
									\
	EXPECT_FAILS(call, err, words);					\
	EXPECT_EQ(before_ + (records), pool_counter("failures"));	\
} while (0)

static void *blocks[MOST_BLOCKS];

static int accept_grant(void *context, struct tdma_grant *grant)
{
	return 0;
}

static void accept_release(void *context, const struct tdma_grant *grant)
{
}

static const struct tdma_hooks hooks = { .grant = accept_grant, .release = accept_release };

TEST_F(lib, more_than_the_pool_has_is_recorded_by_every_call)
{
	const size_t pool = pool_counter("max_bytes");
	const size_t sizes[] = { pool + 1, pool + 3 * GRANULE, SIZE_MAX / 2, SIZE_MAX };
	struct tdma_allocator *hooked = OPEN_WITH(.hooks = &hooks);
	void *buffer = tdma_alloc(self->a, MIB, 0);
	int fd;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];

		EXPECT_RECORDS(1, tdma_alloc(self->a, size, 0), ENOMEM, "too large");
		EXPECT_RECORDS(1, tdma_alloc(hooked, size, 0), ENOMEM, "too large");
		EXPECT_RECORDS(1, tdma_alloc_flags(self->a, size, 0, TDMA_ALLOC_EXCLUSIVE), ENOMEM,
			       "too large");
		EXPECT_RECORDS(1, tdma_alloc_wait(self->a, size, 0, 0, -1), ENOMEM, "too large");
		EXPECT_RECORDS(1, tdma_realloc(self->a, buffer, size, 0), ENOMEM, "too large");
		EXPECT_RECORDS(1, tdma_alloc_shared(self->a, size, &fd), ENOMEM, "too large");
		/* A reserve that no address space holds is refused before a pool is opened. */
		EXPECT_RECORDS(size < SIZE_MAX, OPEN_WITH(.reserve = size), ENOMEM, "too large");
	}
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, hooked, 0);
}

TEST_F(lib, a_full_pool_is_recorded_once_by_every_call)
{
	static const size_t sizes[] = { 1, BLOCK, 64 * KIB, 4 * MIB };
	struct tdma_allocator *others = OPEN_WITH(.reserve = SMALL_POOL);
	struct tdma_allocator *hooked = OPEN_WITH(.hooks = &hooks);
	int fd;

	ASSERT_NE(NULL, others);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];

		EXPECT_RECORDS(1, tdma_alloc(self->a, size, 0), ENOMEM, "exhausted");
		EXPECT_RECORDS(1, tdma_alloc(hooked, size, 0), ENOMEM, "exhausted");
		EXPECT_RECORDS(1, tdma_alloc_flags(self->a, size, 0, TDMA_ALLOC_NO_RETRY), ENOMEM,
			       "exhausted");
		EXPECT_RECORDS(1, tdma_alloc_wait(self->a, size, 0, 0, 20), ETIMEDOUT, "exhausted");
		EXPECT_RECORDS(1, tdma_alloc_shared(self->a, size, &fd), ENOMEM, "exhausted");
		EXPECT_RECORDS(1, OPEN_WITH(.reserve = size), ENOMEM, "exhausted");
	}
	close_empty(_metadata, hooked, 0);
	tdma_close(others);
}

TEST_F(lib, the_programs_own_bounds_and_mistakes_are_not_recorded)
{
	struct tdma_allocator *limited = OPEN_WITH(.limit = 4 * MIB);
	struct tdma_allocator *reserved = OPEN_WITH(.reserve = 4 * MIB);
	void *all = tdma_alloc(reserved, 4 * MIB, 0);

	EXPECT_RECORDS(0, tdma_alloc(limited, 6 * MIB, 0), EDQUOT, "limit");
	EXPECT_RECORDS(0, tdma_alloc_wait(limited, 6 * MIB, 0, 0, -1), EDQUOT, "limit");
	EXPECT_RECORDS(0, tdma_alloc(reserved, 6 * MIB, 0), ENOMEM, "too large");
	EXPECT_RECORDS(0, tdma_alloc(reserved, 1, 0), ENOMEM, "exhausted");
	EXPECT_RECORDS(0, tdma_alloc(self->a, MIB, 3), EINVAL, "power of two");
	EXPECT_EQ(0, tdma_free(all));
	close_empty(_metadata, limited, 0);
	close_empty(_metadata, reserved, 4 * MIB);
}

/* The last blocks come from slabs that are shorter than usual, after the pool has refused more. */
TEST_F(lib, filling_the_pool_with_small_buffers_records_only_the_refusal)
{
	for (size_t size = 5 * KIB; size <= 32 * KIB; size += 9 * KIB) {
		uint64_t before = pool_counter("failures");
		size_t count = 0;

		while ((blocks[count] = tdma_alloc_flags(self->a, size, 0, TDMA_ALLOC_NO_RETRY)))
			ASSERT_GT(MOST_BLOCKS, ++count);
		EXPECT_EQ(before + 1, pool_counter("failures"));
		EXPECT_EQ(0, free_all(blocks, count));
		EXPECT_EQ(0, tdma_trim(self->a));
	}
}

static void *alloc_block(void *a)
{
	return tdma_alloc(a, BLOCK, 0);
}

TEST_F(lib, a_block_from_another_threads_cache_is_no_failure)
{
	size_t count = alloc_until_full(self->a, BLOCK, blocks, MOST_BLOCKS);
	uint64_t before = pool_counter("failures");
	pthread_t thread;

	/* The refusal has stopped this thread's cache, and these start it again. */
	EXPECT_EQ(0, tdma_free(blocks[0]));
	blocks[0] = alloc_block(self->a);
	EXPECT_EQ(0, tdma_free(blocks[0]));

	ASSERT_EQ(0, pthread_create(&thread, NULL, alloc_block, self->a));
	ASSERT_EQ(0, pthread_join(thread, &blocks[0]));
	EXPECT_NE(NULL, blocks[0]);
	EXPECT_EQ(before, pool_counter("failures"));
	EXPECT_EQ(0, free_all(blocks, count));
}

int main(int argc, char **argv)
{
	if (!on_device())
		ksft_exit_skip("the host backend keeps no record\n");
	return run_in_small_pool(argc, argv);
}
