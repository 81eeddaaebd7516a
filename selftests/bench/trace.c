// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "csv.h"
#include "trace.h"
#include "util.h"

#define HEADER		"id,lower,upper,size"
#define MAX_FILE_SIZE	GIB
/* How much of a bad value a message shows. */
#define SHOWN		32

enum column { ID, LOWER, UPPER, SIZE, COLUMNS };

static const char *const column_names[COLUMNS] = { "id", "lower", "upper", "size" };

struct row {
	struct text id;
	uint64_t values[COLUMNS];
	size_t line;
};

struct parser {
	struct csv csv;
	/* Counted from 1, so that 0 is a column not seen yet. */
	size_t position[COLUMNS];
	size_t field_count;
	struct row *rows;
	size_t row_count;
	size_t row_capacity;
	struct trace_error *error;
};

__attribute__((format(printf, 3, 4)))
static bool fail(struct parser *parser, size_t line, const char *format, ...)
{
	struct trace_error *error = parser->error;
	va_list arguments;

	error->line = MAX(line, 1);
	va_start(arguments, format);
	vsnprintf(error->cause, sizeof(error->cause), format, arguments);
	va_end(arguments);
	for (char *at = error->cause; *at; at++)
		if (!isprint((unsigned char)*at))
			*at = '?';
	return false;
}

static int shown(struct text text)
{
	return (int)MIN(text_length(text), SHOWN);
}

static bool is_word(struct text text, const char *word)
{
	return text_length(text) == strlen(word) && !strncasecmp(text.start, word, strlen(word));
}

static enum column column_named(struct text name)
{
	enum column column = ID;

	while (column < COLUMNS && !is_word(name, column_names[column]))
		column++;
	return column;
}

static bool parse_header(struct parser *parser)
{
	struct csv *csv = &parser->csv;
	struct text name;

	if (!csv_next_row(csv))
		return fail(parser, 1, "the file is empty; a trace starts with " HEADER);
	if (memchr(csv->row.start, 0, text_length(csv->row)))
		return fail(parser, csv->line, "this is binary or UTF-16; save it as UTF-8 CSV");

	while (csv_next_field(csv, &name)) {
		enum column column = column_named(name);

		parser->field_count++;
		if (column == COLUMNS)
			continue;
		if (parser->position[column])
			return fail(parser, csv->line, "the header has two '%s' columns",
				    column_names[column]);
		parser->position[column] = parser->field_count;
	}
	for (enum column column = ID; column < COLUMNS; column++)
		if (!parser->position[column])
			return fail(parser, csv->line,
				    "the header has no '%s' column; a trace starts with " HEADER,
				    column_names[column]);
	return true;
}

static bool parse_number(struct parser *parser, struct row *row, enum column column,
			 struct text field)
{
	const char *name = column_names[column];
	uint64_t value = 0;

	/* Accept "8.0", as pandas writes it, but not "8.000", which could mean eight thousand. */
	if (text_length(field) > 2 && !memcmp(field.end - 2, ".0", 2))
		field.end -= 2;
	for (const char *at = field.start; at < field.end; at++) {
		if (!isdigit((unsigned char)*at))
			return fail(parser, row->line,
				    "%s '%.*s' is not a whole number; use the digits 0-9 alone",
				    name, shown(field), field.start);
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *at - '0', &value))
			return fail(parser, row->line, "%s '%.*s' needs more than 64 bits",
				    name, shown(field), field.start);
	}
	row->values[column] = value;
	return true;
}

static bool parse_row(struct parser *parser, struct row *row)
{
	struct text field, fields[COLUMNS] = {};
	size_t count = 0;

	*row = (struct row){ .line = parser->csv.line };
	while (csv_next_field(&parser->csv, &field)) {
		count++;
		for (enum column column = ID; column < COLUMNS; column++)
			if (parser->position[column] == count)
				fields[column] = field;
	}
	if (count != parser->field_count)
		return fail(parser, row->line, "the header has %zu fields, but this row has %zu",
			    parser->field_count, count);

	row->id = fields[ID];
	if (is_word(row->id, "total"))
		return fail(parser, row->line, "this row of totals is not a buffer; remove it");
	for (enum column column = ID; column < COLUMNS; column++) {
		if (!text_length(fields[column]))
			return fail(parser, row->line, "%s is empty", column_names[column]);
		if (column != ID && !parse_number(parser, row, column, fields[column]))
			return false;
	}
	if (row->values[UPPER] < row->values[LOWER])
		return fail(parser, row->line, "upper %" PRIu64 " is before lower %" PRIu64,
			    row->values[UPPER], row->values[LOWER]);
	return true;
}

static bool parse_rows(struct parser *parser)
{
	while (csv_next_row(&parser->csv)) {
		if (parser->row_count == parser->row_capacity) {
			parser->row_capacity = 2 * parser->row_capacity + 64;
			parser->rows = xreallocarray(parser->rows, parser->row_capacity,
						     sizeof(*parser->rows));
		}
		if (!parse_row(parser, &parser->rows[parser->row_count++]))
			return false;
	}
	return true;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_events(const void *left, const void *right)
{
	const struct trace_event *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(b->frees, a->frees) ?:
	       compare(a->buffer, b->buffer);
}

static bool order_events(struct parser *parser, struct trace *trace)
{
	trace->buffer_count = parser->row_count;
	trace->events = xcalloc(2 * parser->row_count, sizeof(*trace->events));
	for (uint32_t i = 0; i < parser->row_count; i++) {
		const uint64_t *values = parser->rows[i].values;

		if (values[LOWER] == values[UPPER])
			continue;
		for (enum column edge = LOWER; edge <= UPPER; edge++)
			trace->events[trace->event_count++] = (struct trace_event){
				values[edge], values[SIZE], i, edge == UPPER
			};
	}
	if (!trace->event_count)
		return fail(parser, parser->csv.line, "no buffer is ever live");
	qsort(trace->events, trace->event_count, sizeof(*trace->events), compare_events);
	return true;
}

static bool find_peak(struct parser *parser, struct trace *trace)
{
	uint64_t live = 0;

	for (size_t i = 0; i < trace->event_count; i++) {
		const struct trace_event *event = &trace->events[i];

		if (event->frees)
			live -= event->size;
		else if (__builtin_add_overflow(live, event->size, &live) || live > TRACE_MAX_BYTES)
			return fail(parser, parser->rows[event->buffer].line,
				    "size %" PRIu64 " brings live bytes over the limit of 1 TiB",
				    event->size);
		trace->peak_bytes = MAX(trace->peak_bytes, live);
	}
	return true;
}

static int compare_ids(struct text a, struct text b)
{
	return compare(text_length(a), text_length(b)) ?: memcmp(a.start, b.start, text_length(a));
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_ids(a->id, b->id) ?: compare(a->line, b->line);
}

/* Reorders the rows, so it comes last. */
static bool check_ids(struct parser *parser)
{
	struct row *rows = parser->rows;

	qsort(rows, parser->row_count, sizeof(*rows), compare_rows);
	for (size_t i = 1; i < parser->row_count; i++)
		if (!compare_ids(rows[i - 1].id, rows[i].id))
			return fail(parser, rows[i].line, "id '%.*s' is also on line %zu",
				    shown(rows[i].id), rows[i].id.start, rows[i - 1].line);
	return true;
}

bool trace_parse(struct trace *trace, const char *text, size_t length, struct trace_error *error)
{
	struct parser parser = { .error = error };
	bool good;

	*trace = (struct trace){};
	if (length > MAX_FILE_SIZE)
		return fail(&parser, 1, "the file is over the limit of 1 GiB");
	csv_start(&parser.csv, text, length);
	good = parse_header(&parser) && parse_rows(&parser) && order_events(&parser, trace) &&
	       find_peak(&parser, trace) && check_ids(&parser);
	free(parser.rows);
	if (!good)
		trace_release(trace);
	return good;
}

void trace_load(struct trace *trace, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t length = 0, capacity = 0;
	struct trace_error error;
	char *text = NULL;
	bool good;

	if (!file)
		err(2, "%s", path);
	while (length == capacity && length <= MAX_FILE_SIZE) {
		capacity = MIN(2 * capacity + MIB, MAX_FILE_SIZE + 1);
		text = xreallocarray(text, capacity, 1);
		length += fread(text + length, 1, capacity - length, file);
	}
	if (ferror(file))
		err(2, "%s", path);
	fclose(file);

	good = trace_parse(trace, text, length, &error);
	free(text);
	if (!good)
		errx(2, "%s:%zu: %s", path, error.line, error.cause);
}

void trace_release(struct trace *trace)
{
	free(trace->events);
	*trace = (struct trace){};
}
