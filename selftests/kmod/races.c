// SPDX-License-Identifier: GPL-2.0-only
/*
 * Races over one granule. Once a free has returned, no mapping of the granule may be left, and two
 * clients never hold it at once.
 */
#include "kmod_test.h"

struct race {
	struct client *client;
	char *places[2];	/* the two addresses at which the granule may be mapped */
	atomic_bool stop;
	atomic_long reads;
};

static void *keep_faulting(void *argument)
{
	struct race *race = argument;

	while (!race->stop) {
		race->reads += peek(race->client->window) >= 0;
		if (race->reads % 2)
			madvise(race->client->window, GRANULE, MADV_DONTNEED);
	}
	return NULL;
}

static void *keep_moving(void *argument)
{
	struct race *race = argument;

	for (int from = 0; !race->stop; from = !from) {
		race->reads += peek(race->places[from]) >= 0;
		if (mremap(race->places[from], GRANULE, GRANULE, MREMAP_MAYMOVE | MREMAP_FIXED,
			   race->places[!from]) == MAP_FAILED)
			abort();
	}
	return NULL;
}

/* Cut the mapping behind the granule and then inside it, with its entries in place. */
static void *keep_splitting(void *argument)
{
	struct race *race = argument;
	char *window = race->client->window;

	while (!race->stop) {
		race->reads += peek(window) >= 0;
		if (mprotect(window + GRANULE, GRANULE, PROT_READ) ||
		    madvise(window + PAGE, PAGE, MADV_DONTFORK))
			abort();
		race->reads += peek(window) >= 0 && peek(window + 2 * PAGE) >= 0;
		if (mprotect(window + 2 * PAGE, PAGE, PROT_READ) ||
		    mmap(window, 2 * GRANULE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			 race->client->fd, 0) == MAP_FAILED)
			abort();
	}
	return NULL;
}

/* Like is_mapped(), but quicker, so that it sees an entry before the other thread removes it. */
static bool is_resident(const char *address)
{
	static int pagemap;

	pagemap = pagemap ?: open_pagemap();
	return table_entry(pagemap, (uintptr_t)address / PAGE) & PAGEMAP_PRESENT;
}

static void run_race(struct __test_metadata *_metadata, struct race *race, void *(*work)(void *))
{
	int64_t deadline = race_deadline();
	long rounds = 0, left_mapped = 0;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, work, race));
	for (; now_ms() < deadline || rounds < 20; rounds++) {
		long reads = race->reads;

		ASSERT_EQ(0, GRANT(race->client, .flags = TDMA_IOC_ALLOC_AT, .length = GRANULE,
				   .timeout_ms = PATIENCE_MS));
		/* Free just after the other thread has read the granule, while it keeps trying. */
		while (race->reads < reads + 1 + rounds % 3)
			sched_yield();
		ASSERT_EQ(0, give_back(race->client, 0, GRANULE));
		left_mapped += is_resident(race->places[0]) || is_resident(race->places[1]);
	}
	race->stop = true;
	pthread_join(thread, NULL);
	EXPECT_EQ(0, left_mapped)
		TH_LOG("in %ld rounds", rounds);
}

TEST_F_TIMEOUT(pool, no_fault_outruns_a_free, 600)
{
	struct race race = { .client = &self->c, .places = { self->c.window, self->c.window } };

	run_race(_metadata, &race, keep_faulting);
}

TEST_F_TIMEOUT(pool, no_moving_mapping_escapes_a_free, 600)
{
	char *window = self->c.window;
	struct race race = { .client = &self->c, .places = { window, window + 2 * GRANULE } };

	run_race(_metadata, &race, keep_moving);
}

TEST_F_TIMEOUT(pool, no_split_mapping_escapes_a_free, 600)
{
	char *window = self->c.window;
	struct race race = { .client = &self->c, .places = { window, window + 2 * PAGE } };

	run_race(_metadata, &race, keep_splitting);
}

struct late_free {
	struct client *client;
	long delay_us;
	atomic_bool done;
};

static void *free_late(void *argument)
{
	struct late_free *late = argument;

	usleep(late->delay_us);
	if (give_back(late->client, 0, GRANULE))
		abort();
	late->done = true;
	return NULL;
}

/* The free is timed to fall before, in and after a fork, which may copy the granule's entries. */
TEST_F_TIMEOUT(pool, no_fork_copies_an_entry_past_a_free, 600)
{
	struct late_free *late = shared_memory(sizeof(*late));
	int64_t deadline = race_deadline();
	uint64_t seed = 1;

	for (long round = 0; now_ms() < deadline || round < 20; round++) {
		pthread_t thread;
		pid_t child;

		late->client = &self->c;
		late->delay_us = next_random(&seed) % (100 << round % 8);
		late->done = false;
		ASSERT_EQ(0, GRANT(&self->c, .flags = TDMA_IOC_ALLOC_AT, .length = GRANULE,
				   .timeout_ms = PATIENCE_MS));
		ASSERT_EQ(0, peek(self->c.window));
		ASSERT_EQ(0, pthread_create(&thread, NULL, free_late, late));
		IN_CHILD(child) {
			while (!late->done)
				sched_yield();
			EXPECT_FALSE(is_mapped(self->c.window) ||
				     is_mapped(self->c.window + GRANULE - 1));
		}
		ASSERT_EQ(0, wait_for(child));
		pthread_join(thread, NULL);
	}
}

TEST_F(pool, of_two_racing_frees_one_wins)
{
	atomic_int *wins = shared_memory(sizeof(*wins));
	pid_t children[2];

	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	for (int i = 0; i < 2; i++)
		IN_CHILD(children[i])
			for (size_t at = 0; at < SMALL_POOL; at += GRANULE)
				*wins += !give_back(&self->c, at, GRANULE);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, wait_for(children[i]));
	EXPECT_EQ(SMALL_GRANULES, atomic_load(wins));
}

/*
 * Clear and set an idle bit, fast enough to get between two of the kernel's steps. Returns true
 * with the bit clear if this client still has the granule, and false if the kernel took it.
 */
static bool flip_quickly(_Atomic uint64_t *idle, uint64_t bit)
{
	for (int flips = 0; atomic_fetch_and(idle, ~bit) & bit; flips++) {
		if (flips == 200)
			return true;
		*idle |= bit;
	}
	return false;
}

/*
 * Each of two processes allocates the one free granule, writes its mark there, and sets and clears
 * the idle bit. @lost counts how often the other process took the granule.
 */
static void contend_for_idle(struct __test_metadata *_metadata, uint8_t mark, atomic_long *lost)
{
	struct client c = client_open();
	int64_t deadline = race_deadline();
	uint64_t seed = mark;

	while (now_ms() < deadline || (*lost < 20 && now_ms() < deadline + 4 * PATIENCE_MS)) {
		int64_t offset = grant(&c, GRANULE);
		uint64_t bit;
		bool mine;

		if (offset < 0)
			continue;
		bit = 1ULL << (offset / GRANULE);
		EXPECT_EQ(0, peek(c.window + offset));
		c.window[offset] = mark;
		do {
			EXPECT_EQ(mark, peek(c.window + offset));
			*c.idle |= bit;
			if (next_random(&seed) % 8 == 0)
				sched_yield();
			mine = flip_quickly(c.idle, bit);
		} while (mine && next_random(&seed) % 256);

		/*
		 * The kernel clears the bit and takes the granule under the lock that a free needs.
		 */
		EXPECT_EQ(mine ? 0 : -ENOENT, give_back(&c, offset, GRANULE));
		*lost += !mine;
	}
}

TEST_F_TIMEOUT(pool, whoever_clears_the_idle_bit_has_the_granule, 600)
{
	atomic_long *lost = shared_memory(sizeof(*lost));
	pid_t work;

	ASSERT_EQ(GRANULE, grant_at(&self->c, GRANULE, SMALL_POOL - GRANULE));
	IN_CHILD(work)
		contend_for_idle(_metadata, 1, lost);
	contend_for_idle(_metadata, 2, lost);
	EXPECT_EQ(0, wait_for(work));
	EXPECT_LE(20, atomic_load(lost));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
