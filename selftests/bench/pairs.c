// SPDX-License-Identifier: GPL-2.0-only
/*
 * Warm allocate-and-free pairs, beside the mallocs. Each contender has a
 * process of its own, in which it is preloaded as its users would have it, and
 * the processes take turns at short rounds.
 *
 * Usage: pairs [PATTERN[-THREADS][:SIZE[-SIZE]]]...
 * As in: pairs one spike-512 batches:256 threads-100:32K-2M
 */
#include <string.h>

#include "child.h"
#include "table.h"
#include "util.h"

#define NO_SLOWER "no slower than the fastest malloc in any band"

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

/* Lists of these, and of thread counts, end with an empty entry. */
struct band {
	const char *name, *smallest, *largest;
};

static const struct band all_bands[] = {
	{ "256 B", "256", "256" },
	{ "64 B–32 KiB", "64", "32K" },
	{ "32 KiB–2 MiB", "32K", "2M" },
	{ "2–64 MiB", "2M", "64M" },
	{},
};

static const struct band small_bands[] = {
	{ "256 B", "256", "256" },
	{ "64 B–1 KiB", "64", "1K" },
	{ "64 B–32 KiB", "64", "32K" },
	{},
};

#define LARGE_BANDS (all_bands + 2)

static const unsigned int many_threads[] = { 2, 8, 64, 512, 0 }, few_threads[] = { 2, 8, 0 };

/*
 * A pattern with @threads runs with each of those counts, and is measured in processor time.
 * One without needs @cpus, and is measured by the wall clock. @partial is set if the command
 * line chose the threads or the band, so that there is no verdict.
 */
struct pattern {
	const char *name, *work;
	void (*run)(const struct pattern *pattern);
	const struct band *bands;
	const unsigned int *threads;
	unsigned int cpus;
	bool partial;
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

/* Time every contender at @workload, which is pairs_worker's name for it. */
static void race(const char *workload, const struct band *band, struct summary *results)
{
	/* Those with a thread count have far longer rounds. */
	size_t rounds = strchr(workload, '-') ? 13 : 45;
	char *program = sibling_program("pairs_worker");
	struct race race = {};

	for (size_t i = 0; i < CONTENDERS; i++) {
		const char *library = contenders[i].library;
		const char *argv[6] = { program, library ? library : "tdma", workload,
					band->smallest, band->largest };

		child_start(&race.workers[i], argv, library);
		/*
		 * Its first reply comes when its warm-up is over, and it has stopped using the
		 * CPUs.
		 */
		run_round(&race, i);
	}
	race.disturbed = 0;
	interleave(run_round, &race, CONTENDERS, rounds, results);
	for (size_t i = 0; i < CONTENDERS; i++)
		child_finish(&race.workers[i]);
	free(program);
	if (race.disturbed > CONTENDERS * rounds / 4)
		warnx("the machine is too busy to trust %s, %s: %u of %zu rounds were preempted",
		      workload, band->name, race.disturbed, CONTENDERS * rounds);
}

static void start_heading(struct table *table, const char *first_cells)
{
	table_cells(table, first_cells);
	for (size_t i = 0; i < CONTENDERS; i++)
		table_cells(table, contenders[i].name);
}

/* Of tdma's time to the fastest other allocator's, in a table's rows. */
struct ratios {
	double worst, log_sum;
	unsigned int count;
};

static void add_row(struct table *table, const char *workload, const struct band *band,
		    struct ratios *ratios)
{
	struct summary results[CONTENDERS];
	double ratio;

	race(workload, band, results);
	ratio = table_race(table, band->name, results, CONTENDERS);
	ratios->worst = fmax(ratios->worst, ratio);
	ratios->log_sum += log(ratio);
	ratios->count++;
}

static void finish_table(struct table *table, const struct pattern *pattern, const char *unit,
			 const struct ratios *ratios)
{
	char title[128];

	snprintf(title, sizeof(title), "%s: %s a pair", pattern->work, unit);
	table_print(table, title);
	if (!pattern->partial)
		target(pattern->work, NO_SLOWER, ratios->worst <= 1, "at worst %.2f of its time",
		       ratios->worst);
}

static void compare_wall_time(const struct pattern *pattern)
{
	struct ratios ratios = {};
	struct table table = {};
	double mean;

	if (allowed_cpus() < pattern->cpus) {
		target_skipped(pattern->work, NO_SLOWER, "needs two CPUs");
		return;
	}
	start_heading(&table, "Sizes");
	table_end_race_heading(&table);
	for (const struct band *band = pattern->bands; band->name; band++)
		add_row(&table, pattern->name, band, &ratios);
	finish_table(&table, pattern, "ns", &ratios);

	mean = exp(ratios.log_sum / ratios.count);
	if (pattern->cpus == 1 && !pattern->partial)
		target(pattern->work, "geometric mean of the ratios 0.6 or less", mean <= 0.6,
		       "%.2f", mean);
}

static void compare_processor_time(const struct pattern *pattern)
{
	struct ratios ratios = {};
	struct table table = {};
	char workload[32];

	start_heading(&table, "Threads|Sizes");
	table_end_race_heading(&table);
	for (const unsigned int *threads = pattern->threads; *threads; threads++) {
		snprintf(workload, sizeof(workload), "%s-%u", pattern->name, *threads);
		for (const struct band *band = pattern->bands; band->name; band++) {
			table_cell(&table, "%u", *threads);
			add_row(&table, workload, band, &ratios);
		}
	}
	finish_table(&table, pattern, "ns of processor time", &ratios);
}

static void compare_throughput(const struct pattern *pattern)
{
	static const char goal[] = "at least the throughput of one thread";
	struct summary one[CONTENDERS], two[CONTENDERS];
	struct table table = {};
	double worst = INFINITY;

	if (allowed_cpus() < pattern->cpus) {
		target_skipped(pattern->work, goal, "needs two CPUs");
		return;
	}
	start_heading(&table, "Sizes");
	table_end_heading(&table);
	for (const struct band *band = pattern->bands; band->name; band++) {
		race("one", band, one);
		race("two", band, two);
		table_cells(&table, band->name);
		for (size_t i = 0; i < CONTENDERS; i++)
			table_cell(&table, "%.2f", 2 * one[i].median / two[i].median);
		worst = fmin(worst, 2 * one[0].median / two[0].median);
	}
	table_print(&table, "Pairs a second on two threads ÷ on one");
	if (!pattern->partial)
		target(pattern->work, goal, worst >= 1, "at worst %.2f times", worst);
}

static const struct pattern patterns[] = {
	{ "one", "Allocate and free, one thread", compare_wall_time, all_bands, .cpus = 1 },
	{ "two", "Allocate and free, two threads", compare_wall_time, all_bands, .cpus = 2 },
	{ "remote", "Allocate, and free on another thread", compare_wall_time, all_bands,
	  .cpus = 2 },
	{ "parallel", "Large buffers on two threads", compare_throughput, LARGE_BANDS, .cpus = 2 },
	{ "threads", "Allocate and free, many threads", compare_processor_time, all_bands,
	  .threads = many_threads },
	{ "spike", "Many threads, after a spike", compare_processor_time, all_bands,
	  .threads = many_threads },
	{ "batches", "Producers hand batches to consumers", compare_processor_time, small_bands,
	  .threads = few_threads },
	{ "larson", "Short-lived threads inherit buffers", compare_processor_time, small_bands,
	  .threads = few_threads },
};

static const struct pattern *find_pattern(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!strcmp(name, patterns[i].name))
			return &patterns[i];
	errx(2, "'%s' is not a pattern; use %s", name,
	     "one, two, remote, parallel, threads, spike, batches or larson");
}

static void run_argument(char *argument)
{
	char *sizes = argument, *count = strsep(&sizes, ":"), label[64];
	struct pattern pattern = *find_pattern(strsep(&count, "-"));
	unsigned int threads[2] = {};
	struct band bands[2] = {};

	if (count) {
		if (!pattern.threads)
			errx(2, "the pattern %s takes no number of threads", pattern.name);
		threads[0] = size_argument(count);
		pattern.threads = threads;
		pattern.partial = true;
	}
	if (sizes) {
		snprintf(label, sizeof(label), "%s", sizes);
		bands->name = label;
		bands->smallest = strsep(&sizes, "-");
		bands->largest = sizes ? sizes : bands->smallest;
		pattern.bands = bands;
		pattern.partial = true;
	}
	pattern.run(&pattern);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		run_argument(argv[i]);
	for (size_t i = 0; argc == 1 && i < ARRAY_SIZE(patterns); i++)
		patterns[i].run(&patterns[i]);
	print_targets();
	return 0;
}
