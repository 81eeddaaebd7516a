/* SPDX-License-Identifier: MIT */
/* What the parts of tdmactl check share. */
#ifndef TDMACTL_CHECK_H
#define TDMACTL_CHECK_H

#include "text.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING,	/* some uses of tdma will suffer */
	VERDICT_PROBLEM,	/* none will work */
};

/* @fix is a command for a shell, or NULL. */
void report_check(enum verdict verdict, const char *check, const char *fix, const char *format,
		  ...) __attribute__((format(printf, 4, 5)));

/* Without its newline; empty if the file cannot be read. */
struct words first_line(const char *path);

bool check_module(void);
void check_device(uint64_t pool);

#endif /* TDMACTL_CHECK_H */
