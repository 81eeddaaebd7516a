// SPDX-License-Identifier: GPL-2.0-only
/*
 * Instructions an operation, as callgrind counts them: in scaling_worker with ten
 * times the live buffers or the pool, and in growth_worker with ten times the rest.
 */
#include <string.h>

#include "child.h"
#include "table.h"
#include "util.h"

#define PAIRS		20000
#define GROWTH		10
#define GOAL		"at most 1.5 times the instructions"
/* In Valgrind's arguments. */
#define FIRST_NUMBER	8
#define MOST_NUMBERS	5

/* The pool has room for GROWTH times the live buffers. */
static const struct workload {
	const char *name, *subject;
	size_t smallest, largest, live, pool;
} workloads[] = {
	{ "Library, 64 B–32 KiB", "library", 64, 32 * KIB, 1000, GIB / 4 },
	{ "Library, 32 KiB–2 MiB", "library", 32 * KIB, 2 * MIB, 256, 2 * GIB },
	{ "Library, 2–8 MiB", "library", 2 * MIB, 8 * MIB, 50, 3 * GIB },
	{ "Buddy, 2–64 MiB", "buddy", 2 * MIB, 64 * MIB, 100, 32 * GIB },
};

/* Each runs in growth_worker with @count, and with GROWTH times that. */
static const struct growth {
	const char *name, *kind;
	size_t count;
} growths[] = {
	{ "Threads, each replacing a buffer of 64 B–32 KiB", "small-threads", 50 },
	{ "Threads, each replacing a buffer of 32 KiB–2 MiB", "large-threads", 50 },
	{ "Sleeping threads, beside 256 B pairs after a spike", "sleepers", 50 },
	{ "Buffers of 64 KiB freed behind pending fences", "fences", 4000 },
	{ "Fences of one stream, which hold a whole reserve", "stream", 800 },
	{ "Free gaps, in a heap that grows", "gaps", 1600 },
	{ "Buffers of 4 KiB, aligned to 64 KiB", "aligned", 2000 },
	{ "Allocators that take turns at 256 B pairs", "allocators", 200 },
};

static void read_labelled(const char *line, const char *label, double *number)
{
	if (!strncmp(line, label, strlen(label)))
		*number = strtod(line + strlen(label), NULL);
}

/* Return: the instructions an operation of "@worker @kind @numbers...". */
static double run_counted(const char *worker, const char *kind, const size_t *numbers, size_t count)
{
	char *program = sibling_program(worker), *line = NULL, texts[MOST_NUMBERS][24];
	const char *argv[FIRST_NUMBER + MOST_NUMBERS + 1] = {
		"valgrind", "-q", "--tool=callgrind", "--collect-atstart=no", "--max-threads=600",
		"--callgrind-out-file=/dev/stdout", program, kind,
	};
	double total = 0, operations = PAIRS;
	struct child valgrind;
	size_t capacity = 0;

	for (size_t i = 0; i < count; i++) {
		snprintf(texts[i], sizeof(texts[i]), "%zu", numbers[i]);
		argv[FIRST_NUMBER + i] = texts[i];
	}
	child_start(&valgrind, argv, NULL);
	while (getline(&line, &capacity, valgrind.output) > 0) {
		read_labelled(line, "summary: ", &total);
		read_labelled(line, "operations: ", &operations);
	}
	child_finish(&valgrind);
	if (!total)
		errx(1, "callgrind counted nothing for %s %s", worker, kind);
	free(line);
	free(program);
	return total / operations;
}

static double instructions(const struct workload *workload, size_t live, size_t pool)
{
	const size_t numbers[] = { workload->smallest, workload->largest, live, pool, PAIRS };

	return run_counted("scaling_worker", workload->subject, numbers, ARRAY_SIZE(numbers));
}

/* Return: the larger of the two ratios. */
static double add_workload(struct table *table, const struct workload *workload)
{
	double base = instructions(workload, workload->live, workload->pool);
	double more_live = instructions(workload, GROWTH * workload->live, workload->pool);
	double more_pool = instructions(workload, workload->live, GROWTH * workload->pool);

	table_cells(table, workload->name);
	table_cell(table, "%zu", workload->live);
	table_cell(table, "%.0f", in_mib(workload->pool));
	table_cell(table, "%.0f", base);
	table_cell(table, "%.0f (×%.2f)", more_live, more_live / base);
	table_cell(table, "%.0f (×%.2f)", more_pool, more_pool / base);
	return fmax(more_live, more_pool) / base;
}

static void scale_heap(void)
{
	struct table table = {};
	double worst = 0;

	table_cells(&table, "Work|Live|Pool, MiB|Instructions|With 10 × live|With 10 × pool");
	table_end_heading(&table);
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		worst = fmax(worst, add_workload(&table, &workloads[i]));
	table_print(&table, "Scaling: instructions a pair");
	target("Ten times the live buffers, or the pool", GOAL, worst <= 1.5, "at worst %.2f times",
	       worst);
}

static void scale_the_rest(void)
{
	struct table table = {};
	double worst = 0;

	table_cells(&table, "What there is more of|Count|Instructions|With 10 × count");
	table_end_heading(&table);
	for (const struct growth *g = growths; g < growths + ARRAY_SIZE(growths); g++) {
		size_t grown = GROWTH * g->count;
		double base = run_counted("growth_worker", g->kind, &g->count, 1);
		double more = run_counted("growth_worker", g->kind, &grown, 1);

		table_cells(&table, g->name);
		table_cell(&table, "%zu", g->count);
		table_cell(&table, "%.0f", base);
		table_cell(&table, "%.0f (×%.2f)", more, more / base);
		worst = fmax(worst, more / base);
	}
	table_print(&table, "Scaling: instructions an operation");
	target("Ten times the threads, fences, gaps, aligned buffers or allocators", GOAL,
	       worst <= 1.5, "at worst %.2f times", worst);
}

int main(void)
{
	scale_heap();
	scale_the_rest();
	print_targets();
	return 0;
}
