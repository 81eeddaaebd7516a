// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "csv.h"

#define BOM "\xef\xbb\xbf"

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static const char *find(struct text text, const char *set)
{
	while (text.start < text.end && !is_one_of(*text.start, set))
		text.start++;
	return text.start;
}

static struct text trim(struct text span, const char *set)
{
	while (span.start < span.end && is_one_of(*span.start, set))
		span.start++;
	while (span.start < span.end && is_one_of(span.end[-1], set))
		span.end--;
	return span;
}

void csv_start(struct csv *csv, const char *text, size_t length)
{
	*csv = (struct csv){ .rest = { text, text + length } };
	if (length >= strlen(BOM) && !memcmp(text, BOM, strlen(BOM)))
		csv->rest.start += strlen(BOM);
}

static struct text take_line(struct text *rest)
{
	struct text line = { rest->start, find(*rest, "\r\n") };

	rest->start = line.end;
	if (rest->start < rest->end && *rest->start == '\r')
		rest->start++;
	if (rest->start < rest->end && *rest->start == '\n')
		rest->start++;
	return line;
}

bool csv_next_row(struct csv *csv)
{
	do {
		if (!text_length(csv->rest))
			return false;
		csv->row = take_line(&csv->rest);
		csv->line++;
	} while (!text_length(trim(csv->row, " ,;\t\"")));

	if (!csv->separator) {
		const char *first = find(csv->row, ",;\t");

		csv->separator = *(first < csv->row.end ? first : ",");
	}
	csv->row_has_more = true;
	return true;
}

bool csv_next_field(struct csv *csv, struct text *field)
{
	const char *at = csv->row.start;
	bool quoted = false;

	if (!csv->row_has_more)
		return false;
	for (; at < csv->row.end && (quoted || *at != csv->separator); at++)
		quoted ^= *at == '"';

	*field = trim((struct text){ csv->row.start, at }, " \t");
	if (text_length(*field) >= 2 && *field->start == '"' && field->end[-1] == '"')
		*field = trim((struct text){ field->start + 1, field->end - 1 }, " \t");
	csv->row_has_more = at < csv->row.end;
	csv->row.start = at + csv->row_has_more;
	return true;
}
