/* SPDX-License-Identifier: MIT */
/* The findings of tdmactl check and apply: printing each, and remembering the worst. */
#ifndef TDMACTL_FINDING_H
#define TDMACTL_FINDING_H

#include <stdbool.h>

enum verdict {
	VERDICT_OK,
	VERDICT_PLANNED,	/* a change that apply would make */
	VERDICT_DONE,		/* one that it has made */
	VERDICT_WARNING,	/* some uses of tdma will fail or be slow */
	VERDICT_PROBLEM,	/* tdma cannot be used at all, or a line cannot be applied */
};

/* Print a finding and count it for found_problem(). @fix is a shell command, or NULL. */
void report_check(enum verdict verdict, const char *check, const char *fix, const char *format,
		  ...) __attribute__((format(printf, 4, 5)));

/* Call after the last finding, to complete the output. */
void end_report(void);

bool found_problem(void);

#endif /* TDMACTL_FINDING_H */
