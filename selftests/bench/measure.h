/* SPDX-License-Identifier: GPL-2.0-only */
/* Clocks, pinning, interleaved rounds and their statistics. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stddef.h>
#include <time.h>

/* The spread is half of the interquartile range, as a share of the median. */
struct summary {
	double median;
	double spread;
};

double clock_ns(clockid_t clock);

/* By the wall clock. */
double now_ns(void);

/* How many CPUs the process was allowed before it first pinned a thread. */
unsigned int allowed_cpus(void);

/* Keep the calling thread on the @nth of those CPUs, counting from the last. */
void pin_thread(unsigned int nth);

/* Sorts @samples, of which there must be at least one. */
struct summary summarize(double *samples, size_t count);

/*
 * Call @sample once for each of @count contenders in each of @rounds rounds.
 * Each round starts with another contender, so that whatever else the machine
 * does falls on all of them alike.
 */
void interleave(double (*sample)(void *context, size_t contender), void *context,
		size_t count, size_t rounds, struct summary *results);

/* The index of the lowest median but for @results[0], which is tdma's. The others are its peers. */
size_t fastest_peer(const struct summary *results, size_t count);

#endif /* BENCH_MEASURE_H */
