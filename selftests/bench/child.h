/* SPDX-License-Identifier: GPL-2.0-only */
/* A program that a benchmark runs, and talks to through two pipes. */
#ifndef BENCH_CHILD_H
#define BENCH_CHILD_H

#include <stdio.h>
#include <sys/types.h>

struct child {
	pid_t pid;
	FILE *input;
	FILE *output;
};

/* The path of the program @name that was built beside this one. Free it. */
char *sibling_program(const char *name);

/* Start @argv, with the shared library @preload in front of libc if not NULL. */
void child_start(struct child *child, const char *const argv[], const char *preload);

/* Close its pipes and wait for it. If it failed, so does this program. */
void child_finish(struct child *child);

#endif /* BENCH_CHILD_H */
