/* SPDX-License-Identifier: MIT */
/* Parsing the command line's options. A mistake exits with EXIT_USAGE. */
#ifndef TDMACTL_CMDLINE_H
#define TDMACTL_CMDLINE_H

enum action {
	ACTION_COMMAND,
	ACTION_HELP,
	ACTION_VERSION,
};

/*
 * The options that only some commands take. Every command accepts the others, even --once and
 * --interval, as in the first release.
 */
enum flag {
	FLAG_POOL = 1 << 0,
	FLAG_DRY_RUN = 1 << 1,
	FLAG_WATCH = 1 << 2,
	FLAG_GROUPS = 1 << 3,
};

#define ANY_FLAG	(~0U)

/* Fills in the options, and copies the other arguments to @words, which has room for them all. */
enum action parse_options(int argc, char **argv, char **words, int *count);

/* Sets options.pool from "0", "tdma0" or "/dev/tdma0". */
void set_pool(const char *text);

/* Exits if a flag was given that is not in @allowed. */
void check_flags(const char *command, unsigned int allowed);

/* For JSON and columns, turn colour off and use UTF-8, whatever the environment says. */
void prepare_output_format(void);

#endif /* TDMACTL_CMDLINE_H */
