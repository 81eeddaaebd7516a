// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a client's grants suffer while its pool is resized or a large client closes, and from a
 * large max. It needs no pool, two processors and 2 GiB of free memory.
 */
#include <stdatomic.h>
#include <unistd.h>

#include "admin.h"
#include "methods.h"
#include "table.h"

#define GRANULE		TDMA_GRANULE_SIZE
#define SMALL		(64 * MIB)
#define LARGE		(3 * GIB / 2)
#define MOST_SAMPLES	20000
#define ENOUGH_SAMPLES	500
#define MOST_ROUNDS	10
#define CLEAN_GRANTS	301
#define TARGET		3.0

/* A thread that grants and frees a granule in a loop. It keeps the times that overlap a window. */
struct victim {
	int client;
	atomic_uint window;	/* odd while it is open */
	atomic_bool over;
	atomic_size_t count;
	double samples[MOST_SAMPLES];
};

static double time_grant(int client)
{
	double start = now_ns();
	uint64_t offset = must_grant(client, GRANULE);
	double elapsed = now_ns() - start;

	must_free(client, offset, GRANULE);
	return elapsed / 1e3;
}

static void *run_victim(void *argument)
{
	struct victim *victim = argument;

	pin_thread(1);
	while (!victim->over) {
		unsigned int window = victim->window;
		double elapsed = time_grant(victim->client);

		if ((window % 2 || window != victim->window) && victim->count < MOST_SAMPLES)
			victim->samples[victim->count++] = elapsed;
	}
	return NULL;
}

static void do_nothing(struct victim *victim)
{
	victim->window++;
	usleep(200000);
	victim->window++;
}

static void shrink_and_grow(struct victim *victim)
{
	victim->window++;
	must_resize(0, SMALL);
	must_resize(0, LARGE);
	victim->window++;
}

/* In pieces, since the victim's granule may lie anywhere. */
static void close_large_client(struct victim *victim)
{
	int client = open_pool(0);

	for (uint64_t held = 0; held < LARGE - 2 * SMALL; held += SMALL)
		must_grant(client, SMALL);
	victim->window++;
	close(client);
	victim->window++;
}

/* Adds a cell. Returns the 99th percentile of the grants that overlap @disturb's windows. */
static double add_percentile(struct table *table, void (*disturb)(struct victim *victim))
{
	struct victim *victim = xcalloc(1, sizeof(*victim));
	pthread_t thread;
	double result;

	wait_for_clean_pool();
	victim->client = open_pool(0);
	thread = start_thread(run_victim, victim);
	for (int round = 0; round < MOST_ROUNDS && victim->count < ENOUGH_SAMPLES; round++)
		disturb(victim);
	victim->over = true;
	pthread_join(thread, NULL);
	close(victim->client);
	if (!victim->count)
		errx(1, "no grant was made meanwhile");

	summarize(victim->samples, victim->count);
	result = victim->samples[victim->count * 99 / 100];
	table_cell(table, "%.0f (of %zu)", result, (size_t)victim->count);
	free(victim);
	return result;
}

/* Raises @worst[0] and [1] to the ratios for a resize and a close. */
static void add_layout(struct table *table, const char *name, enum tdma_layout layout,
		       double *worst)
{
	double alone;

	must_create(layout, LARGE, LARGE);
	table_cells(table, name);
	alone = add_percentile(table, do_nothing);
	worst[0] = fmax(worst[0], add_percentile(table, shrink_and_grow) / alone);
	worst[1] = fmax(worst[1], add_percentile(table, close_large_client) / alone);
	must_destroy(0);
}

/* The pause lets the module zero what was freed, which would hide all else. */
static double clean_grant(void *clients, size_t which)
{
	usleep(3000);
	return time_grant(((int *)clients)[which]);
}

static void compare_maxima(void)
{
	struct summary results[2];
	struct table table = {};
	int clients[2];
	double ratio;

	for (unsigned int pool = 0; pool < 2; pool++) {
		must_create(TDMA_LAYOUT_SCATTERED, SMALL, pool ? GIB : 1024 * GIB);
		clients[pool] = open_pool(pool);
	}
	interleave(clean_grant, clients, 2, CLEAN_GRANTS, results);
	table_cells(&table, "2 MiB|max=1T|max=1G");
	table_end_race_heading(&table);
	ratio = table_race(&table, "From a clean scattered pool", results, 2);
	table_print(&table, "A grant, by the pool's max: us");
	target("A grant with max=1T", "at most 3 times that with max=1G", ratio <= TARGET,
	       "%.2f times", ratio);
}

int main(void)
{
	const char *goal = "at most 3 times that undisturbed";
	struct table table = {};
	double worst[2] = {};

	pin_thread(0);
	table_cells(&table, "Pool of 1.5 GiB|Undisturbed|During a resize|During a close");
	table_end_heading(&table);
	add_layout(&table, "Contiguous", TDMA_LAYOUT_CONTIGUOUS, worst);
	add_layout(&table, "Scattered", TDMA_LAYOUT_SCATTERED, worst);
	table_print(&table, "Another client's grants of 2 MiB, 99th percentile: us");
	target("99th percentile of grants, large resize", goal, worst[0] <= TARGET,
	       "at worst %.2f times", worst[0]);
	target("99th percentile of grants, large close", goal, worst[1] <= TARGET,
	       "at worst %.2f times", worst[1]);
	compare_maxima();
	print_targets();
	return 0;
}
