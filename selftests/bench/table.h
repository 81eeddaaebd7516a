/* SPDX-License-Identifier: GPL-2.0-only */
/* Results, printed as Markdown that also lines up in a terminal. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "measure.h"

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Start from all zeroes. The first row is the heading, and sets the width. */
struct table {
	char **cells;
	size_t count;
	size_t columns;
};

PRINTF_LIKE(2, 3) void table_cell(struct table *table, const char *format, ...);

/* Add a cell for each of the names in @names, which '|' separates. */
void table_cells(struct table *table, const char *names);

/* Add a cell with a median and its spread. */
void table_summary(struct table *table, struct summary summary);

/* End the heading. Later rows end by themselves. */
void table_end_heading(struct table *table);

/* End the heading of a table whose rows come from table_race(). */
void table_end_race_heading(struct table *table);

/* Add a row of times, tdma's first. Return: tdma's divided by the lowest of the others. */
double table_race(struct table *table, const char *name, const struct summary *times, size_t count);

/* Print the table under @title, and empty it. */
void table_print(struct table *table, const char *title);

/* Note whether the target @goal for @work was met, and what was measured. */
PRINTF_LIKE(4, 5)
void target(const char *work, const char *goal, bool met, const char *format, ...);

/* Note that a target could not be measured, and why. */
void target_skipped(const char *work, const char *goal, const char *reason);

void print_targets(void);

#endif /* BENCH_TABLE_H */
