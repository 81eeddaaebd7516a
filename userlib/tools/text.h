/* SPDX-License-Identifier: MIT */
/* Converting between numbers and text. */
#ifndef TDMACTL_TEXT_H
#define TDMACTL_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* A string returned by value, so that printf("%s", human_size(n).text) needs no buffer. */
struct strbuf {
	char text[256];
};

/* Like snprintf(). */
struct strbuf strfmt(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct strbuf human_size(uint64_t bytes);			/* "512 MiB" */
struct strbuf human_quota(uint64_t bytes);		/* the same, or "max" */
struct strbuf plural(uint64_t count, const char *noun);	/* "1 run", "2 runs" */
const char *layout_name(uint64_t layout);		/* "scattered" */
struct strbuf local_time(time_t when);			/* "2026-01-31 23:59:59" */

/* Accepts only decimal digits. Returns 0 or -EINVAL. */
int parse_u32(const char *text, uint32_t *value);

#endif /* TDMACTL_TEXT_H */
