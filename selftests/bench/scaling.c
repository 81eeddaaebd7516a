// SPDX-License-Identifier: GPL-2.0-only
/*
 * Instructions for a free and an allocation, as callgrind counts them in
 * scaling_worker, with ten times the live buffers and with ten times the pool.
 */
#include <string.h>

#include "child.h"
#include "table.h"
#include "util.h"

#define PAIRS		20000
#define GROWTH		10
#define SUMMARY		"summary: "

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

static double instructions(const struct workload *workload, size_t live, size_t pool)
{
	char *program = sibling_program("scaling_worker"), *line = NULL, numbers[5][24];
	const size_t values[] = { workload->smallest, workload->largest, live, pool, PAIRS };
	const char *argv[13] = {
		"valgrind", "-q", "--tool=callgrind", "--collect-atstart=no",
		"--callgrind-out-file=/dev/stdout", program, workload->subject,
		numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], NULL
	};
	struct child valgrind;
	size_t capacity = 0;
	double count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		snprintf(numbers[i], sizeof(numbers[i]), "%zu", values[i]);
	child_start(&valgrind, argv, NULL);
	while (getline(&line, &capacity, valgrind.output) > 0)
		if (!strncmp(line, SUMMARY, strlen(SUMMARY)))
			count = strtod(line + strlen(SUMMARY), NULL);
	child_finish(&valgrind);
	if (!count)
		errx(1, "callgrind counted nothing for %s", workload->name);
	free(line);
	free(program);
	return count / PAIRS;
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

int main(void)
{
	struct table table = {};
	double worst = 0;

	table_cells(&table, "Work|Live|Pool, MiB|Instructions|With 10 × live|With 10 × pool");
	table_end_heading(&table);
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		worst = fmax(worst, add_workload(&table, &workloads[i]));
	table_print(&table, "Scaling: instructions a pair");
	target("Ten times the live buffers, or the pool", "at most 1.5 times the instructions",
	       worst <= 1.5, "at worst %.2f times", worst);
	print_targets();
	return 0;
}
