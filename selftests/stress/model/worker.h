/* SPDX-License-Identifier: GPL-2.0-only */
/* One worker's state, its random choices, and how it reports a failure. */
#ifndef SELFTESTS_MODEL_WORKER_H
#define SELFTESTS_MODEL_WORKER_H

#include "kmod_test.h"
#include "model.h"

#define WINDOW		(GRANULES * GRANULE)

struct run {
	unsigned int first;
	unsigned int count;
};

static unsigned int end_of(struct run run)
{
	return run.first + run.count;
}

static struct client clients[CLIENTS];
static struct holding *holdings;
static bool privileged;

static struct worker *self;
static unsigned int self_index;
static uint64_t random_state;
static const char *recent[16];

static unsigned int pick(unsigned int choices)
{
	return next_random(&random_state) % choices;
}

__attribute__((noreturn, format(printf, 1, 2)))
static void fail(const char *format, ...)
{
	unsigned long done = self->operations;
	char message[256];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	printf("# worker %u, operation %lu: %s\n# newest first:", self_index, done, message);
	for (size_t i = 0; i < ARRAY_SIZE(recent); i++)
		printf(" %s", recent[(done - i) % ARRAY_SIZE(recent)] ?: "");
	printf("\n");
	fflush(stdout);
	model->failed = true;
	_exit(1);
}

static void expect(int64_t expected, int64_t result, const char *what)
{
	if (result != expected)
		fail("%s: expected %lld, got %lld", what, (long long)expected, (long long)result);
}

static void count_outcome(enum outcome outcome)
{
	model->outcomes[outcome]++;
}

/* The kernel has just given this worker the granule, or let it keep an idle one. */
static void claim(unsigned int granule)
{
	for (unsigned int i = 0; i < model->nr_workers; i++) {
		struct worker *other = &model->workers[i];
		unsigned int generation = other->generation;

		if (other != self && other->holdings[granule].claims && generation % 2 &&
		    generation == other->generation)
			fail("was given granule %u, which worker %u holds", granule, i);
	}
	holdings[granule].claims++;
}

/* The upper half of a stamp is the pid, which differs each time that a worker is restarted. */
static uint64_t signature(void)
{
	return (uint64_t)self->pid << 32;
}

static uint64_t new_stamp(void)
{
	return signature() | (uint32_t)self->operations;
}

static bool is_own_stamp(uint64_t stamp)
{
	return (stamp & ~(uint64_t)UINT32_MAX) == signature();
}

/* Usually a run that the client owns, and sometimes any run at all. */
static struct run pick_run(int client)
{
	struct run run = { pick(GRANULES), 1 };
	unsigned int most = 1 + pick(4);
	bool any = !pick(8);

	for (int i = 0; !any && i < GRANULES && holdings[run.first].owner != client; i++)
		run.first = (run.first + 1) % GRANULES;
	while (run.count < most && run.first + run.count < GRANULES &&
	       (any || holdings[run.first + run.count].owner == client))
		run.count++;
	return run;
}

static char *address_of(int client, unsigned int granule)
{
	return clients[client].window + granule * GRANULE;
}

#endif /* SELFTESTS_MODEL_WORKER_H */
