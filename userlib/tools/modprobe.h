/* SPDX-License-Identifier: MIT */
/* Parsing the module's parameters, as modprobe's configuration has them. This reads no file. */
#ifndef TDMACTL_MODPROBE_H
#define TDMACTL_MODPROBE_H

#include <stdbool.h>

#define OPTIONS_PREFIX	"options tdma "
#define NR_PARAMS	6

extern const char * const param_names[NR_PARAMS];

/*
 * Returns whether @line, which this cuts up, has options for tdma. Each parameter that it sets
 * replaces its entry in @values. Those start as NULL, and the caller frees them.
 */
bool parse_options_line(char *line, char *values[NR_PARAMS]);

/* Whether two values of a parameter, each a list with commas, mean the same. */
bool is_same_list(const char *a, const char *b);

/* Cut the comment off @line, and return whether the rest was meant to give the module a size. */
bool is_meant_as_options(char *line);

#endif /* TDMACTL_MODPROBE_H */
