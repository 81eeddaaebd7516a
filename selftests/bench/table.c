// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "table.h"
#include "util.h"

static struct table targets;

PRINTF_LIKE(2, 0) static void add_cell(struct table *table, const char *format, va_list arguments)
{
	char *text;

	table->cells = xreallocarray(table->cells, table->count + 1, sizeof(*table->cells));
	if (vasprintf(&text, format, arguments) < 0)
		err(1, "cannot grow a table");
	/* A file's name must neither break the table nor drive the terminal. */
	for (char *at = text; *at; at++)
		if (*at == '|' || iscntrl((unsigned char)*at))
			*at = '?';
	table->cells[table->count++] = text;
}

void table_cell(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_cell(table, format, arguments);
	va_end(arguments);
}

void table_cells(struct table *table, const char *names)
{
	while (*names) {
		size_t length = strcspn(names, "|");

		table_cell(table, "%.*s", (int)length, names);
		names += length + (names[length] == '|');
	}
}

void table_summary(struct table *table, struct summary summary)
{
	int decimals = (summary.median < 100) + (summary.median < 10) + (summary.median < 1);

	table_cell(table, "%.*f ±%.0f%%", decimals, summary.median, summary.spread * 100);
}

void table_end_heading(struct table *table)
{
	table->columns = table->count;
}

void table_end_race_heading(struct table *table)
{
	table_cells(table, "tdma ÷ fastest");
	table_end_heading(table);
}

double table_race(struct table *table, const char *name, const struct summary *times, size_t count)
{
	double ratio = times[0].median / times[fastest_peer(times, count)].median;

	table_cells(table, name);
	for (size_t i = 0; i < count; i++)
		table_summary(table, times[i]);
	table_cell(table, "%.*f", ratio < 0.1 ? 3 : 2, ratio);
	return ratio;
}

static size_t characters(const char *utf8)
{
	size_t count = 0;

	for (; *utf8; utf8++)
		count += (*utf8 & 0xc0) != 0x80;
	return count;
}

static void print_row(char **cells, const size_t *widths, size_t columns)
{
	for (size_t i = 0; i < columns; i++)
		printf("| %s%*s ", cells[i], (int)(widths[i] - characters(cells[i])), "");
	puts("|");
}

static void print_rule(const size_t *widths, size_t columns)
{
	for (size_t i = 0; i < columns; i++) {
		putchar('|');
		for (size_t dash = 0; dash < widths[i] + 2; dash++)
			putchar('-');
	}
	puts("|");
}

void table_print(struct table *table, const char *title)
{
	size_t columns = table->columns;
	size_t *widths = xcalloc(columns, sizeof(*widths));

	for (size_t i = 0; i < table->count; i++)
		if (characters(table->cells[i]) > widths[i % columns])
			widths[i % columns] = characters(table->cells[i]);

	printf("### %s\n\n", title);
	for (size_t i = 0; i < table->count; i += columns) {
		print_row(table->cells + i, widths, columns);
		if (!i)
			print_rule(widths, columns);
	}
	putchar('\n');
	fflush(stdout);

	for (size_t i = 0; i < table->count; i++)
		free(table->cells[i]);
	free(table->cells);
	free(widths);
	*table = (struct table){};
}

static void start_target(const char *work, const char *goal)
{
	if (!targets.count) {
		table_cells(&targets, "Work|Target|Result|Verdict");
		table_end_heading(&targets);
	}
	table_cell(&targets, "%s", work);
	table_cell(&targets, "%s", goal);
}

void target(const char *work, const char *goal, bool met, const char *format, ...)
{
	va_list arguments;

	start_target(work, goal);
	va_start(arguments, format);
	add_cell(&targets, format, arguments);
	va_end(arguments);
	table_cells(&targets, met ? "met" : "**missed**");
}

void target_skipped(const char *work, const char *goal, const char *reason)
{
	start_target(work, goal);
	table_cell(&targets, "%s", reason);
	table_cells(&targets, "skipped");
}

void print_targets(void)
{
	if (targets.count)
		table_print(&targets, "Targets");
}
