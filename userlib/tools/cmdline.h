/* SPDX-License-Identifier: MIT */
/* Parsing the command line's options. A mistake exits with EXIT_USAGE. */
#ifndef TDMACTL_CMDLINE_H
#define TDMACTL_CMDLINE_H

enum action {
	ACTION_COMMAND,
	ACTION_HELP,
	ACTION_VERSION,
};

/* Fills in the options, and copies the other arguments to @words, which has room for them all. */
enum action parse_options(int argc, char **argv, char **words, int *count);

/* Sets options.pool from "0", "tdma0" or "/dev/tdma0". */
void set_pool(const char *text);

/* For JSON and columns, turn colour off and use UTF-8, whatever the environment says. */
void prepare_output_format(void);

#endif /* TDMACTL_CMDLINE_H */
