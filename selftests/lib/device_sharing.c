// SPDX-License-Identifier: GPL-2.0-only
/* Processes that share a pool: one can allocate what another has freed, without its help. */
#include "lib_hooks.h"

#define GRANULES (SMALL_POOL / GRANULE)
#define THREAD_CACHE_CAP (8 * MIB)

/* Fill the pool with buffers of @size, and free them all in random order, without a trim. */
static bool fill_and_free_pool(struct tdma_allocator *a, size_t size)
{
	static void *buffers[SMALL_POOL / (4 * KIB)];
	size_t count = alloc_until_full(a, size, buffers, ARRAY_SIZE(buffers));
	uint64_t seed = 8;

	if (count != SMALL_POOL / size)
		return false;
	while (count) {
		void **victim = &buffers[next_random(&seed) % count];

		if (tdma_free(*victim))
			return false;
		*victim = buffers[--count];
	}
	return true;
}

/* Returns how much this process can allocate while a stopped one caches the whole pool. */
static size_t take_from_a_stopped_process(struct __test_metadata *_metadata,
					  struct tdma_allocator *a, size_t cached_size)
{
	void *buffers[GRANULES];
	pid_t stopped;
	size_t count;

	IN_CHILD(stopped) {
		EXPECT_TRUE(fill_and_free_pool(a, cached_size));
		raise(SIGSTOP);
		/* The library notices which granules were taken, and can fill the pool again. */
		EXPECT_TRUE(fill_and_free_pool(a, cached_size));
		close_empty(_metadata, a, 0);
	}
	EXPECT_EQ(stopped, waitpid(stopped, NULL, WUNTRACED));
	EXPECT_EQ(0, pool_counter("free_bytes"));

	count = alloc_until_full(a, GRANULE, buffers, GRANULES);
	EXPECT_EQ(0, free_all(buffers, count));
	kill(stopped, SIGCONT);
	EXPECT_EQ(0, wait_for(stopped));
	return count * GRANULE;
}

TEST_F(lib, a_stopped_process_keeps_nothing_of_its_large_buffers)
{
	EXPECT_EQ(SMALL_POOL, take_from_a_stopped_process(_metadata, self->a, 4 * MIB));
}

TEST_F(lib, a_stopped_process_keeps_only_its_cache_of_medium_buffers)
{
	EXPECT_LE(SMALL_POOL - THREAD_CACHE_CAP,
		  take_from_a_stopped_process(_metadata, self->a, 256 * KIB));
}

TEST_F(lib, a_stopped_process_keeps_only_its_cache_of_small_buffers)
{
	EXPECT_LE(SMALL_POOL - THREAD_CACHE_CAP,
		  take_from_a_stopped_process(_metadata, self->a, 4 * KIB));
}

TEST_F(lib, what_a_sleeper_freed_goes_to_another_in_one_piece_and_zeroed)
{
	void *kept = alloc_filled(self->a, 100, 1), *buffer = tdma_alloc(self->a, 48 * MIB, 0);
	pid_t taker;

	ASSERT_TRUE(kept && buffer);
	memset(buffer, 0xff, 4 * MIB);
	EXPECT_EQ(0, tdma_free(buffer));
	IN_CHILD(taker) {
		buffer = tdma_alloc(self->a, 48 * MIB, 0);
		EXPECT_TRUE(buffer && all_bytes(buffer, 48 * MIB, 0));
	}
	EXPECT_EQ(0, wait_for(taker));
	EXPECT_TRUE(all_bytes(kept, 100, 1));
	EXPECT_EQ(0, tdma_free(kept));
}

TEST_F(lib, a_registered_reserved_or_fenced_range_is_never_taken)
{
	struct registry registry = { 0 };
	struct tdma_allocator *hooked = open_hooked(&registry, 0);
	struct tdma_allocator *reserved = OPEN_WITH(.reserve = 4 * MIB), *taker = tdma_open(NULL);
	void *fenced = tdma_alloc(self->a, 4 * MIB, 0), *buffers[GRANULES], *again;
	atomic_bool done = false;

	EXPECT_EQ(0, tdma_free(tdma_alloc(hooked, 4 * MIB, 0)));
	EXPECT_EQ(0, tdma_free(tdma_alloc(reserved, 4 * MIB, 0)));
	EXPECT_EQ(0, tdma_add_fence(fenced, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(fenced));

	ASSERT_EQ(GRANULES - 6, alloc_until_full(taker, GRANULE, buffers, GRANULES));
	again = alloc_filled(hooked, 4 * MIB, 1);
	EXPECT_NE(NULL, again);
	EXPECT_EQ(1, registry.grants);

	done = true;
	EXPECT_EQ(0, tdma_free(again));
	EXPECT_EQ(0, free_all(buffers, GRANULES - 6));
	close_empty(_metadata, taker, 0);
	close_empty(_metadata, hooked, 0);
	close_empty(_metadata, reserved, 4 * MIB);
}

/* The free only sets idle bits, which wakes nobody, so the waiter has to poll. */
TEST_F(lib, a_waiter_gets_what_another_process_frees_without_trimming)
{
	void *buffer = tdma_alloc(self->a, 40 * MIB, 0);
	atomic_int *step = shared_memory(sizeof(*step));
	pid_t waiter;

	IN_CHILD(waiter) {
		*step = 1;
		EXPECT_NE(NULL, tdma_alloc_wait(self->a, 40 * MIB, 0, 0, PATIENCE_MS));
		EXPECT_EQ(2, atomic_load(step));
	}
	EXPECT_TRUE(EVENTUALLY(*step == 1));
	usleep(100 * 1000);
	*step = 2;
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, wait_for(waiter));
}

TEST_F(lib, one_failed_allocation_counts_once_however_often_it_asked)
{
	void *most = tdma_alloc(self->a, 40 * MIB, 0);
	uint64_t before = pool_counter("failures");

	EXPECT_FAILS(tdma_alloc(self->a, 40 * MIB, 0), ENOMEM, "exhausted");
	EXPECT_EQ(before + 1, pool_counter("failures"));
	EXPECT_FAILS(tdma_alloc_wait(self->a, 40 * MIB, 0, 0, 50), ETIMEDOUT, "exhausted");
	EXPECT_EQ(before + 2, pool_counter("failures"));
	EXPECT_EQ(0, tdma_free(most));
}

#define RACERS		3
#define MIN_LOSSES	10

struct racer {
	uint64_t buffers;
	atomic_uint losses;	/* how often another racer took idle granules from this one */
};

static bool all_have_lost_enough(const struct racer *racers)
{
	for (size_t i = 0; i < RACERS; i++)
		if (racers[i].losses < MIN_LOSSES)
			return false;
	return true;
}

/* Check and rewrite one word in each MiB. That is enough: granules are taken and zeroed whole. */
static bool replace_marks(char *buffer, size_t size, uint64_t old, bool check, uint64_t new)
{
	bool intact = true;

	for (size_t at = 0; at + sizeof(new) <= size; at += MIB) {
		intact &= !check || *(uint64_t *)(buffer + at) == old;
		*(uint64_t *)(buffer + at) = new;
	}
	return intact;
}

/*
 * The pool is too small for all the racers, so they keep taking each other's idle granules. None
 * stops until all have lost enough, or the last would have nobody to lose to.
 */
static void race(struct __test_metadata *_metadata, struct tdma_allocator *a, struct racer *racers,
		 size_t index)
{
	struct racer *racer = &racers[index];
	uint64_t seed = index + 1;
	const uint64_t mark = seed << 32;
	void *buffers[3] = { 0 };
	int64_t end = now_ms() + 2000;
	uint64_t reserved = 0;

	while (now_ms() < end || (!all_have_lost_enough(racers) && now_ms() < end + PATIENCE_MS)) {
		size_t slot = next_random(&seed) % ARRAY_SIZE(buffers);
		size_t size = next_random(&seed) % (slot ? 5 * MIB : 100 * KIB) + 8;
		bool zero = size < 256 * KIB;
		uint64_t had = reserved;

		ASSERT_TRUE(replace_marks(buffers[slot], tdma_requested_size(buffers[slot]),
					  mark + slot, true, -1));
		ASSERT_EQ(0, tdma_free(buffers[slot]));
		buffers[slot] = NULL;
		if (next_random(&seed) % 2)
			continue;

		buffers[slot] = tdma_alloc_flags(a, size, 0, zero ? TDMA_ALLOC_ZERO : 0);
		reserved = stats_of(a).bytes_reserved;
		racer->losses += reserved < had;
		ASSERT_TRUE(buffers[slot] || errno == ENOMEM || errno == ENOSPC);
		if (buffers[slot]) {
			ASSERT_TRUE(replace_marks(buffers[slot], size, 0, zero, mark + slot));
			racer->buffers++;
		}
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, a, 0);
}

TEST_F(lib, reuse_races_with_taking_and_no_byte_is_lost)
{
	void *filler = tdma_alloc(self->a, SMALL_POOL - 16 * MIB, 0);
	struct racer *racers = shared_memory(RACERS * sizeof(*racers));
	pid_t pids[RACERS];

	ASSERT_NE(NULL, filler);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		IN_CHILD(pids[i])
			race(_metadata, tdma_open(NULL), racers, i);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		EXPECT_EQ(0, wait_for(pids[i]));
		TH_LOG("%ju buffers, %ju losses", (uintmax_t)racers[i].buffers,
		       (uintmax_t)racers[i].losses);
		EXPECT_LE(MIN_LOSSES, atomic_load(&racers[i].losses));
	}
	EXPECT_EQ(0, tdma_free(filler));
}

int main(int argc, char **argv)
{
	if (!on_device())
		ksft_exit_skip("these tests need the module\n");
	return run_in_small_pool(argc, argv);
}
