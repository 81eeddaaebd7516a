/* SPDX-License-Identifier: GPL-2.0-only */
/* Lines and fields of CSV text in memory. No field spans lines. */
#ifndef BENCH_CSV_H
#define BENCH_CSV_H

#include <stdbool.h>
#include <stddef.h>

struct text {
	const char *start, *end;
};

static inline size_t text_length(struct text text)
{
	return (size_t)(text.end - text.start);
}

struct csv {
	struct text rest;
	struct text row;
	size_t line;
	char separator;
	bool row_has_more;
};

/* The separator is the first row's first comma, semicolon or tab. */
void csv_start(struct csv *csv, const char *text, size_t length);

/* Go to the next row that has anything in it. Return: whether there is one. */
bool csv_next_row(struct csv *csv);

/* Get a field without its quotes and padding. Return: whether there is one. */
bool csv_next_field(struct csv *csv, struct text *field);

#endif /* BENCH_CSV_H */
