// SPDX-License-Identifier: GPL-2.0-only
/*
 * An allocator's past must not cost it much. One allocator plays every phase. Beside it, a fresh
 * one plays each phase, starting with live buffers of the same sizes but nothing else.
 *
 * It calls only what the release has, so that release/phases can show that the release fails.
 */
#include "counting.h"
#include "lib_phases.h"

/* A live buffer may keep a slab of this size from being used for other sizes. */
#define SLAB_ALLOWANCE	(128 * KIB)
/* Releasing a grant is work that an earlier phase left, and a fresh allocator has none. */
#define SYSCALLS_A_RELEASE 2

struct cost {
	struct work work;
	uint64_t polls, grants, releases, reserved;
};

static struct cost measure(struct player *player, const struct phase *phase, uint64_t seed,
			   struct hook_calls *calls)
{
	struct cost cost;

	calls->grants = 0;
	calls->releases = 0;
	start_counting();
	play(player, phase, seed);
	cost.work = stop_counting();
	cost.polls = player->polls;
	cost.grants = calls->grants;
	cost.releases = calls->releases;
	cost.reserved = stats_of(player->a).bytes_reserved;
	return cost;
}

static struct cost measure_fresh(const struct player *aged, const struct phase *phase,
				 uint64_t seed, bool hooks)
{
	struct hook_calls calls = { 0 };
	struct tdma_allocator *a = open_for_phases(hooks ? &calls : NULL);
	struct player *fresh = new_player(a, aged->shrink);
	struct cost cost;

	for (size_t i = 0; i < aged->live.count; i++)
		keep(fresh, aged->live.at[i].size, 0);
	cost = measure(fresh, phase, seed, &calls);
	end_player(fresh);
	tdma_close(a);
	return cost;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct buffer *a = left, *b = right;

	return (a->words > b->words) - (a->words < b->words);
}

/* What no allocator could use for @phase: fenced buffers, and gaps that may be too small. */
static uint64_t unusable_bytes(const struct player *player, const struct phase *phase)
{
	size_t most = SLAB_ALLOWANCE + phase->largest + phase->align, live = player->live.count;
	size_t count = live + player->fenced.count;
	struct buffer *all = calloc(count + 1, sizeof(*all));
	uint64_t bytes = stats_of(player->a).bytes_fenced;

	memcpy(all, player->live.at, live * sizeof(*all));
	memcpy(all + live, player->fenced.at, player->fenced.count * sizeof(*all));
	qsort(all, count, sizeof(*all), compare_addresses);
	for (size_t i = 1; i < count; i++) {
		size_t gap = (char *)all[i].words - (char *)all[i - 1].words - all[i - 1].size;

		bytes += gap < most ? gap : most;
	}
	free(all);
	return bytes;
}

static bool within(const char *what, uint64_t aged, uint64_t fresh, uint64_t bound)
{
	if (aged > bound)
		printf("#   too many %s: %ju, with a bound of %ju; a fresh allocator has %ju\n",
		       what, (uintmax_t)aged, (uintmax_t)bound, (uintmax_t)fresh);
	return aged <= bound;
}

/* Twice the fresh allocator's leaves room for a logarithm. */
static bool work_within(const char *what, uint64_t aged, uint64_t fresh, uint64_t extra)
{
	return within(what, aged, fresh, 2 * fresh + extra);
}

/* Returns how many bounds it broke. */
static int judge_phase(struct player *player, const struct phase *phase, uint64_t seed,
		       struct hook_calls *calls, bool hooks)
{
	uint64_t before = stats_of(player->a).bytes_reserved, room = unusable_bytes(player, phase);
	/* The polls are amortised, so any phase may pay for one sweep of the pending fences. */
	size_t pending = player->fenced.count;
	struct cost fresh = measure_fresh(player, phase, seed, hooks);
	struct cost aged = measure(player, phase, seed, calls);
	size_t operations = player->operations;

	room += fresh.reserved + fresh.reserved / 4 + 16 * MIB;
	printf("# %s: %ju instructions an operation (fresh: %ju), %ju MiB reserved (%ju)\n",
	       phase->name, (uintmax_t)aged.work.instructions / operations,
	       (uintmax_t)fresh.work.instructions / operations, (uintmax_t)aged.reserved / MIB,
	       (uintmax_t)fresh.reserved / MIB);
	return !work_within("instructions", aged.work.instructions, fresh.work.instructions,
			    25 * operations + 100 * pending) +
	       !work_within("system calls", aged.work.syscalls, fresh.work.syscalls,
			    64 + SYSCALLS_A_RELEASE * aged.releases) +
	       !work_within("polls", aged.polls, fresh.polls, operations + pending) +
	       !work_within("registrations", aged.grants, fresh.grants, 8) +
	       !within("bytes", aged.reserved, fresh.reserved, room > before ? room : before);
}

TEST_F(phases, each_costs_about_what_it_costs_a_fresh_allocator)
{
	struct hook_calls calls = { 0 };
	struct tdma_allocator *a = open_for_phases(variant->hooks ? &calls : NULL);
	struct player *player = new_player(a, on_device() || sanitized() ? 8 : 1);
	const struct phase *plan[MOST_PHASES];
	uint64_t seed = chosen_seed();
	size_t count = plan_phases(plan, &seed);
	int broken_bounds = 0;

	for (size_t i = 0; i < count; i++) {
		broken_bounds += judge_phase(player, plan[i], next_random(&seed), &calls,
					     variant->hooks);
		between_phases(player, &seed);
	}
	EXPECT_EQ(0, broken_bounds);
	end_player(player);
	close_empty(_metadata, a, 0);
	if (why_not_counting())
		TH_LOG("instructions and system calls were not bounded: %s", why_not_counting());
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	setenv("TDMA_HOST_SIZE", sizeof(long) > 4 ? "2G" : "512M", 1);
	return run_counting(argc, argv);
}
