/* SPDX-License-Identifier: MIT */
/* The options that were given on the command line. Only cmdline.c sets them. */
#ifndef TDMACTL_OPTIONS_H
#define TDMACTL_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#define ALL_POOLS	(-1)

enum format {
	FORMAT_HUMAN,
	FORMAT_JSON,
	FORMAT_TSV,
};

struct options {
	enum format format;
	bool colour;
	bool once;
	bool dry_run;
	bool watch;
	bool groups;
	int interval_ms;
	int64_t pool;
};

extern struct options options;

#endif /* TDMACTL_OPTIONS_H */
