/* SPDX-License-Identifier: MIT */
/* What the command line asked for, and the commands that answer it. */
#ifndef TDMACTL_H
#define TDMACTL_H

#include <stdbool.h>
#include <stdint.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

#define EXIT_USAGE	2
#define ALL_POOLS	(-1)
#define SYSFS_POOLS	"/sys/class/tdma"

enum format {
	FORMAT_HUMAN,
	FORMAT_JSON,
	FORMAT_TSV,
};

struct options {
	enum format format;
	bool colour;
	bool once;
	int interval_ms;
	int64_t pool;
};

extern struct options options;

struct record;
struct records;

/* Each takes the words after its name, and returns the exit status. */
int run_pools(char **args);
int run_clients(char **args);
int run_map(char **args);
int run_top(char **args);
int run_events(char **args);
int run_why(char **args);
int run_quota(char **args);
int run_metrics(char **args);
int run_check(char **args);

/* The parts that one command borrows from another. */
int show_pool(const struct record *pool);
void sort_by_holding(struct records *clients);
void show_clients(const struct records *clients, uint64_t most);
void show_unlisted(const struct records *clients);
void show_event(const struct record *event);
void show_cause(const struct record *failure);

#endif /* TDMACTL_H */
