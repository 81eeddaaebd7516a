/* SPDX-License-Identifier: MIT */
/* Text for people: sizes, names, colours and errors. */
#ifndef TDMACTL_TEXT_H
#define TDMACTL_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>

#include "tdmactl.h"

/* Returned by value, so that printf("%s", size(n).text) needs no buffer. */
struct words {
	char text[256];
};

/* The parameters of ECMA-48's "select graphic rendition". */
#define PLAIN	"0"
#define BOLD	"1"
#define FAINT	"2"
#define RED	"31"
#define GREEN	"32"
#define YELLOW	"33"
#define BLUE	"34"
#define MAGENTA	"35"
#define CYAN	"36"

bool on_capable_terminal(void);
void write_for_programs(void);
void paint(const char *colour);
void print_in(const char *colour, const char *format, ...) __attribute__((format(printf, 2, 3)));
void flush_output(void);

/* One line on stderr, and exit. */
_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define fail(...)		die(EXIT_FAILURE, __VA_ARGS__)
#define usage_error(...)	die(EXIT_USAGE, __VA_ARGS__)

struct words words(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct words size(uint64_t bytes);
struct words quota_size(uint64_t bytes);
struct words counted(uint64_t count, const char *noun);
struct words clock_time(time_t when);

/* Everything that a user chose goes through this, or through json_string(). */
struct words printable(const char *text);
wint_t next_character(const char **text);

struct words holder(const struct record *record);
const char *user_name(uint32_t uid);
bool parse_u32(const char *text, uint32_t *value);

#endif /* TDMACTL_TEXT_H */
