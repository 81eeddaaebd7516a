// SPDX-License-Identifier: GPL-2.0-only
/*
 * Warm allocate-and-free pairs, beside the mallocs. Each contender has a
 * process of its own, in which it is preloaded as its users would have it, and
 * the processes take turns at short rounds.
 *
 * Usage: pairs [one|two|remote]...
 */
#include <string.h>

#include "child.h"
#include "table.h"
#include "util.h"

#define ROUNDS 45

static const struct contender {
	const char *name;
	const char *library;
} contenders[] = {
	{ "tdma", NULL },
	{ "glibc", "libc.so.6" },
	{ "jemalloc", "libjemalloc.so.2" },
	{ "tcmalloc", "libtcmalloc_minimal.so.4" },
	{ "mimalloc", "libmimalloc.so.2" },
};

#define CONTENDERS ARRAY_SIZE(contenders)

static const struct band {
	const char *name, *smallest, *largest;
} bands[] = {
	{ "256 B", "256", "256" },
	{ "64 B–32 KiB", "64", "32K" },
	{ "32 KiB–2 MiB", "32K", "2M" },
	{ "2–64 MiB", "2M", "64M" },
};

static const struct pattern {
	const char *name, *work;
	unsigned int threads;
} patterns[] = {
	{ "one", "Allocate and free, one thread", 1 },
	{ "two", "Allocate and free, two threads", 2 },
	{ "remote", "Allocate, and free on another thread", 2 },
};

struct race {
	struct child workers[CONTENDERS];
	unsigned int disturbed;
};

static double run_round(void *context, size_t contender)
{
	struct race *race = context;
	struct child *worker = &race->workers[contender];
	char line[64], *rest;
	double step_ns;

	fputc('\n', worker->input);
	if (fflush(worker->input) || !fgets(line, sizeof(line), worker->output))
		errx(1, "the worker for %s stopped", contenders[contender].name);
	step_ns = strtod(line, &rest);
	race->disturbed += strtoul(rest, NULL, 10);
	return step_ns;
}

static void run_band(struct race *race, const struct pattern *pattern, const struct band *band,
		     struct summary *results)
{
	char *program = sibling_program("pairs_worker");

	for (size_t i = 0; i < CONTENDERS; i++) {
		const char *library = contenders[i].library;
		const char *argv[6] = { program, library ? library : "tdma", pattern->name,
					band->smallest, band->largest };

		child_start(&race->workers[i], argv, library);
		/*
		 * Its first reply comes when its warm-up is over, and it has stopped using the
		 * CPUs.
		 */
		run_round(race, i);
	}
	race->disturbed = 0;
	interleave(run_round, race, CONTENDERS, ROUNDS, results);
	for (size_t i = 0; i < CONTENDERS; i++)
		child_finish(&race->workers[i]);
	free(program);
}

/* Return: tdma's time divided by that of the fastest other allocator. */
static double add_band(struct table *table, const struct pattern *pattern, const struct band *band)
{
	struct summary results[CONTENDERS];
	struct race race = {};

	run_band(&race, pattern, band, results);
	if (race.disturbed > CONTENDERS * ROUNDS / 4)
		warnx("the machine is too busy to trust %s, %s: %u of %zu rounds were preempted",
		      pattern->name, band->name, race.disturbed, CONTENDERS * ROUNDS);
	return table_race(table, band->name, results, CONTENDERS);
}

static void run_pattern(const struct pattern *pattern)
{
	const size_t band_count = ARRAY_SIZE(bands);
	static const char goal[] = "no slower than the fastest malloc in any band";
	double worst = 0, mean = 1;
	struct table table = {};
	char title[128];

	if (allowed_cpus() < pattern->threads) {
		target_skipped(pattern->work, goal, "needs two CPUs");
		return;
	}

	table_cells(&table, "Sizes");
	for (size_t i = 0; i < CONTENDERS; i++)
		table_cells(&table, contenders[i].name);
	table_end_race_heading(&table);
	for (size_t i = 0; i < ARRAY_SIZE(bands); i++) {
		double ratio = add_band(&table, pattern, &bands[i]);

		worst = fmax(worst, ratio);
		mean *= pow(ratio, 1.0 / band_count);
	}
	snprintf(title, sizeof(title), "%s: ns a pair", pattern->work);
	table_print(&table, title);

	target(pattern->work, goal, worst <= 1, "at worst %.2f of its time", worst);
	if (pattern->threads == 1)
		target(pattern->work, "geometric mean of the ratios 0.8 or less", mean <= 0.8,
		       "%.2f", mean);
}

static const struct pattern *find_pattern(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!strcmp(name, patterns[i].name))
			return &patterns[i];
	errx(2, "'%s' is not a pattern; use one, two or remote", name);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		run_pattern(find_pattern(argv[i]));
	for (size_t i = 0; argc == 1 && i < ARRAY_SIZE(patterns); i++)
		run_pattern(&patterns[i]);
	print_targets();
	return 0;
}
