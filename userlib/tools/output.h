/* SPDX-License-Identifier: MIT */
/* Standard output: colours, and checking that it was written. */
#ifndef TDMACTL_OUTPUT_H
#define TDMACTL_OUTPUT_H

#include <stdbool.h>

/* Parameters of the SGR escape sequence, ESC [ ... m. */
#define PLAIN	"0"
#define BOLD	"1"
#define FAINT	"2"
#define RED	"31"
#define GREEN	"32"
#define YELLOW	"33"
#define BLUE	"34"
#define MAGENTA	"35"
#define CYAN	"36"

/* Whether @fd is a terminal that understands escape sequences. */
bool is_capable_terminal(int fd);

/* These print no escape sequence while colour is off. */
void set_colour(const char *colour);
void print_in(const char *colour, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* From now on, standard output goes where standard error does, with no colour. */
void print_to_stderr(void);

/* Exits if anything could not be written. */
void flush_output(void);

#endif /* TDMACTL_OUTPUT_H */
