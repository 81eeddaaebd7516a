/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Allocation traces: CSV with a row for each buffer, which has "size" bytes and
 * is live from the time "lower" up to, but not including, the time "upper".
 */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that may be live at once. */
#define TRACE_MAX_BYTES (1ULL << 40)

/* @buffer counts the file's rows from 0. */
struct trace_event {
	uint64_t time;
	uint64_t size;
	uint32_t buffer;
	bool frees;
};

/*
 * Events are in the order of replay: by time, then frees first, then in the
 * file's order. A buffer whose lower equals its upper is never live and has none.
 */
struct trace {
	struct trace_event *events;
	size_t event_count;
	size_t buffer_count;
	uint64_t peak_bytes;
};

struct trace_error {
	size_t line;
	char cause[200];
};

/* Return: true, or false with @error filled in and nothing to release. */
bool trace_parse(struct trace *trace, const char *text, size_t length, struct trace_error *error);

/* Read a file, or exit with "path:line: cause". */
void trace_load(struct trace *trace, const char *path);

void trace_release(struct trace *trace);

#endif /* BENCH_TRACE_H */
