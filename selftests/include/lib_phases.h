/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A workload that changes phase. A player runs phases on one allocator, and what each leaves
 * behind (live buffers, gaps, pending fences, sleeping threads' caches) is there for the next.
 * Both ends of every buffer are marked, and checked when it is freed or its fence completes.
 */
#ifndef SELFTESTS_LIB_PHASES_H
#define SELFTESTS_LIB_PHASES_H

#include "lib_batch.h"

#define MOST_BUFFERS	32768
#define MOST_PHASES	64

struct buffer {
	uint64_t *words;
	size_t size;
};

struct buffers {
	struct buffer at[MOST_BUFFERS];
	size_t count;
};

struct phase;

struct player {
	struct tdma_allocator *a;
	const struct phase *phase;
	uint64_t seed;
	size_t shrink;			/* divides every count */
	struct member *crew;		/* or NULL, until threads come */
	struct buffers live, fenced;
	size_t operations;
	atomic_size_t polls;
	atomic_bool fences_done;
};

struct phase {
	const char *name;
	void (*run)(struct player *player);
	size_t count, smallest, largest, align;
};

static inline size_t scaled(const struct player *player, size_t count)
{
	return count / player->shrink;
}

static inline uint64_t mark_of(struct buffer buffer)
{
	return (uintptr_t)buffer.words * 31 + buffer.size;
}

static inline void check_marks(struct buffer buffer)
{
	uint64_t first = buffer.words[0], last = buffer.words[buffer.size / 8 - 1];

	must(first == mark_of(buffer) && last == first, "a check of a buffer's contents");
}

static inline void keep(struct player *player, size_t size, size_t align)
{
	struct buffer buffer = { tdma_alloc(player->a, size, align), size };

	must(buffer.words && player->live.count < MOST_BUFFERS, "an allocation");
	must(!align || (uintptr_t)buffer.words % align == 0, "a check of a buffer's alignment");
	buffer.words[0] = mark_of(buffer);
	buffer.words[size / 8 - 1] = mark_of(buffer);
	player->live.at[player->live.count++] = buffer;
	player->operations++;
}

static inline void keep_more(struct player *player, size_t count)
{
	const struct phase *phase = player->phase;

	while (count--)
		keep(player, size_between(&player->seed, phase->smallest, phase->largest),
		     phase->align);
}

/* The last live buffer takes its place. */
static inline void drop(struct player *player, size_t index)
{
	check_marks(player->live.at[index]);
	must(!tdma_free(player->live.at[index].words), "a free");
	player->live.at[index] = player->live.at[--player->live.count];
	player->operations++;
}

static inline void drop_any_from(struct player *player, size_t first)
{
	drop(player, first + next_random(&player->seed) % (player->live.count - first));
}

static inline void drop_down_to(struct player *player, size_t count)
{
	while (player->live.count > count)
		drop(player, player->live.count - 1);
}

/* Replace @slots new buffers at random, and free all of them but one. */
static inline void churn(struct player *player, size_t slots, size_t steps)
{
	size_t first = player->live.count;

	keep_more(player, slots);
	while (steps--) {
		drop_any_from(player, first);
		keep_more(player, 1);
	}
	drop_down_to(player, first + 1);
}

static inline void phase_grow(struct player *player)
{
	keep_more(player, scaled(player, player->phase->count));
}

static inline void phase_drain(struct player *player)
{
	for (size_t left = player->live.count / 100; player->live.count > left;)
		drop_any_from(player, 0);
}

static inline void phase_steady(struct player *player)
{
	churn(player, scaled(player, 128), scaled(player, player->phase->count));
}

static inline void phase_burst(struct player *player)
{
	size_t first = player->live.count;

	phase_grow(player);
	drop_down_to(player, first);
}

static inline void phase_gaps(struct player *player)
{
	size_t first = player->live.count;

	phase_grow(player);
	for (size_t end = player->live.count; end >= first + 2; end -= 2)
		drop(player, end - 2);
}

static inline bool poll_fence(void *argument)
{
	struct player *player = argument;

	player->polls++;
	return player->fences_done;
}

static inline void phase_fence(struct player *player)
{
	for (size_t i = 0; i < scaled(player, player->phase->count); i++) {
		struct buffer buffer;

		keep_more(player, 1);
		buffer = player->live.at[player->live.count - 1];
		player->fenced.at[player->fenced.count++] = buffer;
		must(!tdma_add_fence(buffer.words, poll_fence, player), "adding a fence");
		drop(player, player->live.count - 1);
	}
}

static inline void release_fences(struct player *player)
{
	while (player->fenced.count)
		check_marks(player->fenced.at[--player->fenced.count]);
	player->fences_done = true;
}

static inline void complete_fences(struct player *player)
{
	release_fences(player);
	must(!tdma_synchronize(player->a, -1), "waiting for the fences");
	player->fences_done = false;
}

#define SLEEPERS 64

static inline void take_a_turn(void *argument)
{
	struct player *player = argument;

	/* The last buffer is the one that the previous thread left. */
	if (player->live.count)
		drop(player, player->live.count - 1);
	churn(player, 2, player->phase->count / SLEEPERS);
}

/* Threads come, unless they are here already. Each works in turn, and then sleeps. */
static inline void phase_threads(struct player *player)
{
	if (!player->crew)
		player->crew = crew_start(scaled(player, SLEEPERS));
	for (size_t i = 0; i < scaled(player, SLEEPERS); i++)
		run_job(&player->crew[i], take_a_turn, player);
}

static inline void end_threads(struct player *player)
{
	if (player->crew)
		crew_end(player->crew, scaled(player, SLEEPERS));
	player->crew = NULL;
}

static const struct phase spikes[] = {
	{ "a spike of 1 KiB", phase_grow, 8192, KIB, KIB, 0 },
	{ "a spike of 16 KiB", phase_grow, 8192, 16 * KIB, 16 * KIB, 0 },
	{ "a spike of mixed sizes", phase_grow, 8192, 64, 32 * KIB, 0 },
};

static const struct phase drain = { "a drain to 1%", phase_drain, 0, 0, 0, 0 };

static const struct phase others[] = {
	{ "steady 256 B", phase_steady, 4000, 256, 256, 0 },
	{ "steady small sizes", phase_steady, 4000, 64, 32 * KIB, 0 },
	{ "steady large sizes", phase_steady, 2000, 32 * KIB, MIB, 0 },
	{ "steady aligned", phase_steady, 2000, 4 * KIB, 16 * KIB, 32 * KIB },
	{ "a burst of 33 KiB and up", phase_burst, 2000, 33 * KIB, 66 * KIB, 0 },
	{ "aligned buffers stay", phase_grow, 1000, 4 * KIB, 4 * KIB, 64 * KIB },
	{ "gaps open", phase_gaps, 2000, 33 * KIB, 40 * KIB, 0 },
	{ "fences stay pending", phase_fence, 2000, 33 * KIB, 40 * KIB, 0 },
	{ "threads work and sleep", phase_threads, 4096, 64, KIB, 0 },
};

/* Each spike is followed by a drain, and then by all the other phases in some order. */
static inline size_t plan_phases(const struct phase **plan, uint64_t *seed)
{
	size_t count = 0, first_spike = next_random(seed);

	for (size_t spike = 0; spike < ARRAY_SIZE(spikes); spike++) {
		plan[count++] = &spikes[(first_spike + spike) % ARRAY_SIZE(spikes)];
		plan[count++] = &drain;
		for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
			size_t place = next_random(seed) % (i + 1);

			plan[count + i] = place < i ? plan[count + place] : NULL;
			plan[count + place] = &others[i];
		}
		count += ARRAY_SIZE(others);
	}
	return count;
}

/* Now and then the threads go, the fences complete, or the allocator is trimmed. */
static inline void between_phases(struct player *player, uint64_t *seed)
{
	uint64_t event = next_random(seed) % 16;

	if (event == 0)
		end_threads(player);
	else if (event == 1)
		complete_fences(player);
	else if (event == 2)
		must(!tdma_trim(player->a), "a trim");
}

static inline void play(struct player *player, const struct phase *phase, uint64_t seed)
{
	player->phase = phase;
	player->seed = seed;
	player->operations = 0;
	player->polls = 0;
	phase->run(player);
}

static inline struct player *new_player(struct tdma_allocator *a, size_t shrink)
{
	struct player *player = calloc(1, sizeof(*player));

	must(a && player, "making a player");
	player->a = a;
	player->shrink = shrink;
	return player;
}

static inline void end_player(struct player *player)
{
	end_threads(player);
	complete_fences(player);
	drop_down_to(player, 0);
	free(player);
}

struct hook_calls {
	atomic_size_t grants, releases;
};

static inline int count_grant(void *calls, struct tdma_grant *grant)
{
	((struct hook_calls *)calls)->grants++;
	return 0;
}

static inline void count_release(void *calls, const struct tdma_grant *grant)
{
	((struct hook_calls *)calls)->releases++;
}

/* With hooks that count in @calls, unless that is NULL. */
static inline struct tdma_allocator *open_for_phases(struct hook_calls *calls)
{
	struct tdma_hooks hooks = { count_grant, count_release, calls };

	return OPEN_WITH(.hooks = calls ? &hooks : NULL);
}

/* $TDMA_SEED is a number, or "random". */
static inline uint64_t chosen_seed(void)
{
	const char *text = getenv("TDMA_SEED") ?: "1";
	uint64_t seed = strtoull(text, NULL, 10);

	if (!strcmp(text, "random"))
		seed = clock_ns(CLOCK_REALTIME) % 1000000000;
	printf("# replay with TDMA_SEED=%ju\n", (uintmax_t)seed);
	return seed;
}

FIXTURE(phases) {
};

FIXTURE_VARIANT(phases) {
	bool hooks;
};

FIXTURE_VARIANT_ADD(phases, plain) { false };
FIXTURE_VARIANT_ADD(phases, hooks) { true };

FIXTURE_SETUP(phases)
{
}

FIXTURE_TEARDOWN(phases)
{
}

#endif /* SELFTESTS_LIB_PHASES_H */
