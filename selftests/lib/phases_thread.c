// SPDX-License-Identifier: GPL-2.0-only
/* Several threads change phase at once on one allocator. The seed fixes all but their timing. */
#include "lib_phases.h"

#define PLAYERS 3

struct part {
	struct player *player;
	uint64_t seed;
};

/* Fences complete only at the end: tdma_synchronize() would wait for the other players' too. */
static void play_part(void *argument)
{
	struct part *part = argument;
	const struct phase *plan[MOST_PHASES];
	size_t count = plan_phases(plan, &part->seed);

	for (size_t i = 0; i < count; i++) {
		play(part->player, plan[i], next_random(&part->seed));
		if (next_random(&part->seed) % 8 == 0)
			end_threads(part->player);
		if (next_random(&part->seed) % 8 == 0)
			must(!tdma_trim(part->player->a), "a trim");
	}
}

TEST_F(phases, overlap_without_harming_a_buffer)
{
	struct hook_calls calls = { 0 };
	struct tdma_allocator *a = open_for_phases(variant->hooks ? &calls : NULL);
	struct member *crew = crew_start(PLAYERS);
	uint64_t seed = chosen_seed();
	struct part parts[PLAYERS];

	for (int i = 0; i < PLAYERS; i++) {
		parts[i] = (struct part){ new_player(a, 16), next_random(&seed) };
		begin_job(&crew[i], play_part, &parts[i]);
	}
	for (int i = 0; i < PLAYERS; i++)
		await_job(&crew[i]);
	for (int i = 0; i < PLAYERS; i++)
		release_fences(parts[i].player);
	EXPECT_EQ(0, tdma_synchronize(a, -1));
	for (int i = 0; i < PLAYERS; i++)
		end_player(parts[i].player);
	crew_end(crew, PLAYERS);
	close_empty(_metadata, a, 0);
}

TEST_HARNESS_MAIN
