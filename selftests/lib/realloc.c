// SPDX-License-Identifier: GPL-2.0-only
/* Resizing a buffer. */
#include <sys/param.h>
#include <sys/resource.h>

#include "client.h"
#include "lib_test.h"
#include "pages.h"

TEST_F(lib, contents_survive_between_any_two_sizes)
{
	for (size_t i = 0; i < SAMPLE_COUNT * SAMPLE_COUNT; i++) {
		size_t from = sample_sizes[i / SAMPLE_COUNT], to = sample_sizes[i % SAMPLE_COUNT];
		void *buffer = alloc_filled(self->a, from, i + 1);
		void *neighbour = alloc_filled(self->a, 40 * KIB, 0xee);

		buffer = tdma_realloc(self->a, buffer, to, 0);
		ASSERT_NE(NULL, buffer);
		EXPECT_EQ(to, tdma_requested_size(buffer));
		EXPECT_TRUE(all_bytes(buffer, from < to ? from : to, i + 1));
		EXPECT_FALSE(overlap(buffer, to, neighbour, 40 * KIB));
		((char *)buffer)[to - 1] = 0;
		EXPECT_EQ(tdma_allocated_size(buffer) + tdma_allocated_size(neighbour),
			  stats_of(self->a).bytes_in_use);
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(0, tdma_free(neighbour));
	}
}

TEST_F(lib, grows_in_place_into_its_own_slack)
{
	void *buffer = tdma_alloc(self->a, 70, 0);
	size_t usable = tdma_allocated_size(buffer);

	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, usable, 0));
	EXPECT_EQ(usable, tdma_requested_size(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, grows_in_place_into_what_it_gave_up)
{
	void *buffer = tdma_alloc(self->a, 12 * MIB, 0);

	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, 3 * MIB, 0));
	EXPECT_EQ(3 * MIB, stats_of(self->a).bytes_in_use);
	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, 11 * MIB, 0));
	EXPECT_EQ(11 * MIB, stats_of(self->a).bytes_in_use);
	EXPECT_EQ(0, tdma_free(buffer));
}

/* Two copies of it would not fit in the pool. */
TEST_F(lib, grows_in_place_into_the_pool)
{
	void *buffer = tdma_alloc(self->a, 40 * MIB, 0);

	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, 60 * MIB, 0));
	EXPECT_EQ(60 * MIB, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(0, tdma_free(buffer));
}

/* Two copies of it would not fit. The room before it is the allocator's, or else the pool's. */
TEST_F(lib, slides_into_the_room_before_it_unless_fenced)
{
	for (int trims = 0; trims < 2; trims++) {
		void *before = tdma_alloc(self->a, 20 * MIB, 0);
		char *buffer = alloc_filled(self->a, 30 * MIB, 5), *grown;
		void *behind = tdma_alloc(self->a, 14 * MIB, 0);
		atomic_bool done = false;

		ASSERT_TRUE(before && buffer && behind);
		buffer[0] = 6;
		EXPECT_EQ(0, tdma_free(before));
		EXPECT_EQ(0, trims ? tdma_trim(self->a) : 0);
		ASSERT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
		if (!trims)
			EXPECT_FAILS(tdma_realloc(self->a, buffer, 45 * MIB, 0), ENOMEM, "");
		done = true;
		EXPECT_EQ(0, tdma_synchronize(self->a, 0));

		grown = tdma_realloc(self->a, buffer, 45 * MIB, 0);
		ASSERT_NE(NULL, grown);
		EXPECT_TRUE(grown[0] == 6 && all_bytes(grown + 1, 30 * MIB - 1, 5));
		EXPECT_EQ(59 * MIB, stats_of(self->a).bytes_in_use);
		EXPECT_EQ(0, tdma_check(self->a));
		EXPECT_EQ(-EINVAL, tdma_free(buffer));
		EXPECT_EQ(0, tdma_free(grown));
		EXPECT_EQ(0, tdma_free(behind));
	}
}

TEST_F(lib, keeps_what_its_alignment_added)
{
	void *buffer = tdma_alloc(self->a, 100001, 4 * KIB);
	size_t allocated = tdma_allocated_size(buffer);

	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, 100001, 4 * KIB));
	EXPECT_EQ(allocated, tdma_allocated_size(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
}

/* Returns the descriptor that keeps the granule at @offset in the quarantine. */
static int free_while_pinned(const struct client *other, uint64_t offset)
{
	int pin = pin_page(other->window + offset);

	if (give_back(other, offset, GRANULE))
		abort();
	return pin;
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* The module polls a young quarantine for 50 ms, and each poll is a sleep. */
TEST_F(lib, waits_for_the_quarantine_only_if_that_would_help)
{
	long fewest = LONG_MAX, before;
	struct client other;
	void *buffer;
	int pin;

	if (!on_device())
		SKIP(return, "only the module has a quarantine");
	other = client_open();
	for (int round = 0; round < 5; round++) {
		buffer = tdma_alloc(self->a, GRANULE, 0);
		ASSERT_EQ(GRANULE, grant_at(&other, GRANULE, GRANULE));
		pin = free_while_pinned(&other, GRANULE);
		usleep(10 * 1000);
		before = sleeps_so_far();
		buffer = tdma_realloc(self->a, buffer, 2 * GRANULE, 0);
		fewest = MIN(fewest, sleeps_so_far() - before);
		ASSERT_NE(NULL, buffer);
		close(pin);
		EXPECT_EQ(0, tdma_free(buffer) ?: tdma_trim(self->a));
		ASSERT_TRUE(EVENTUALLY(!pool_counter("quarantined_bytes")));
	}
	EXPECT_EQ(0, fewest);

	/* Two copies of this one would not fit, so it needs the granule behind it. */
	buffer = tdma_alloc(self->a, 40 * MIB, 0);
	ASSERT_EQ(40 * MIB, grant_at(&other, 40 * MIB, GRANULE));
	close(free_while_pinned(&other, 40 * MIB));
	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, 42 * MIB, 0));
	EXPECT_EQ(0, tdma_free(buffer));
	client_close(&other);
}

TEST_F(lib, moves_to_gain_alignment)
{
	void *pair[] = { alloc_filled(self->a, 100, 7), alloc_filled(self->a, 100, 7) };
	int odd = (uintptr_t)pair[0] % MIB ? 0 : 1;
	void *moved = tdma_realloc(self->a, pair[odd], 100, MIB);

	ASSERT_NE(NULL, moved);
	EXPECT_EQ(0, (uintptr_t)moved % MIB);
	EXPECT_TRUE(all_bytes(moved, 100, 7));
	EXPECT_EQ(0, tdma_free(moved));
	EXPECT_EQ(-EINVAL, tdma_free(pair[odd]));
	EXPECT_EQ(0, tdma_free(pair[!odd]));
}

TEST_F(lib, moves_to_the_allocator_given)
{
	struct tdma_allocator *other = tdma_open(NULL);
	void *buffer = tdma_realloc(other, alloc_filled(self->a, 100, 7), MIB, 0);

	ASSERT_TRUE(tdma_owns(other, buffer));
	EXPECT_TRUE(all_bytes(buffer, 100, 7));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, other, 0);
}

TEST_F(lib, null_allocates_and_zero_frees_nothing)
{
	void *buffer = tdma_realloc(self->a, NULL, 3 * MIB, 0);

	EXPECT_EQ(3 * MIB, tdma_requested_size(buffer));
	buffer = tdma_realloc(self->a, buffer, 0, 0);
	EXPECT_TRUE(tdma_owns(self->a, buffer));
	EXPECT_EQ(0, tdma_requested_size(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, a_failure_leaves_the_buffer_untouched)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		char *buffer = alloc_filled(self->a, sample_sizes[i], 9);

		EXPECT_FAILS(tdma_realloc(self->a, buffer, SIZE_MAX, 0), ENOMEM, "too large");
		EXPECT_FAILS(tdma_realloc(self->a, buffer, 2 * SMALL_POOL, 0), ENOMEM, "");
		EXPECT_FAILS(tdma_realloc(self->a, buffer, 1, 24), EINVAL, "24");
		EXPECT_FAILS(tdma_realloc(self->a, buffer + 1, 1, 0), EINVAL, "live buffer");
		EXPECT_EQ(sample_sizes[i], tdma_requested_size(buffer));
		EXPECT_TRUE(all_bytes(buffer, sample_sizes[i], 9));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_FAILS(tdma_realloc(self->a, buffer, 1, 0), EINVAL, "live buffer");
	}
}

TEST_F(lib, growing_in_place_keeps_to_the_limit)
{
	void *buffer = tdma_alloc(self->a, 4 * MIB, 0);

	EXPECT_EQ(0, tdma_set_limit(self->a, 6 * MIB));
	EXPECT_FAILS(tdma_realloc(self->a, buffer, 7 * MIB, 0), EDQUOT, "limit");
	EXPECT_EQ(buffer, tdma_realloc(self->a, buffer, 6 * MIB, 0));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, an_exclusive_buffer_stays_exclusive)
{
	static const size_t sizes[] = { 100, 5 * MIB, 3 * MIB, 0 };
	void *buffer = tdma_alloc_flags(self->a, MIB, 0, TDMA_ALLOC_EXCLUSIVE);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *other;

		buffer = tdma_realloc(self->a, buffer, sizes[i], 0);
		other = tdma_alloc(self->a, 100 * KIB, 0);
		ASSERT_TRUE(buffer && other);
		EXPECT_EQ(0, (uintptr_t)buffer % GRANULE);
		EXPECT_FALSE(overlap(buffer, (sizes[i] / GRANULE + 1) * GRANULE, other, 100 * KIB));
		EXPECT_EQ(0, tdma_free(other));
	}
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, shrinking_gives_up_nothing_that_a_fence_holds)
{
	char *buffer = alloc_filled(self->a, 8 * MIB, 3);
	atomic_bool done = false;
	void *shrunk, *next;

	ASSERT_EQ(0, tdma_add_fence(buffer + 7 * MIB, flag_is_set, &done));
	shrunk = tdma_realloc(self->a, buffer, 3 * MIB, 0);
	next = tdma_alloc(self->a, 4 * MIB, 0);
	ASSERT_TRUE(shrunk && next);
	EXPECT_FALSE(overlap(buffer, 8 * MIB, next, 4 * MIB));

	done = true;
	EXPECT_EQ(0, tdma_synchronize(self->a, 0));
	EXPECT_EQ(0, tdma_free(shrunk));
	EXPECT_EQ(0, tdma_free(next));
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
