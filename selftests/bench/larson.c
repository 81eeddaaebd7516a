// SPDX-License-Identifier: GPL-2.0-only
/*
 * Larson and Krishnan's server: each thread inherits the buffers of one that has
 * ended, replaces them at random, and ends too. The time is the whole process's
 * processor time, since what an allocator does as threads start and end is the point.
 */
#include <time.h>

#include "measure.h"
#include "subject.h"
#include "workload.h"

/* For each thread. */
#define LIVE		1000
#define LIFETIME_STEPS	10000
/* The fewest threads that live and end in a round. */
#define ROUND_THREADS	32
#define WARM_UP_ROUNDS	4

static struct heir {
	struct lane lane;
	pthread_t thread;
} *heirs;
static unsigned int heir_count;

static void *live_and_end(void *lane)
{
	WITH_API(API_MALLOC, replace, lane, LIFETIME_STEPS, true);
	return NULL;
}

struct round larson_round(void)
{
	double start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	unsigned int ended;

	for (ended = 0; ended < ROUND_THREADS; ended += heir_count) {
		for (unsigned int i = 0; i < heir_count; i++)
			heirs[i].thread = start_thread(live_and_end, &heirs[i].lane);
		for (unsigned int i = 0; i < heir_count; i++)
			pthread_join(heirs[i].thread, NULL);
	}
	return (struct round){
		.pair_ns = (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / ended / LIFETIME_STEPS,
	};
}

void start_larson(const struct plan *plan)
{
	const struct step *steps = plan_steps(1, LIVE, plan->smallest, plan->largest);
	double end = now_ns() + WARM_UP_NS;

	heir_count = plan->threads;
	heirs = xcalloc(heir_count, sizeof(*heirs));
	for (unsigned int i = 0; i < heir_count; i++)
		lane_init(&heirs[i].lane, steps, LIVE, i, heir_count);
	for (int round = 0; round < WARM_UP_ROUNDS && now_ns() < end; round++)
		larson_round();
}
