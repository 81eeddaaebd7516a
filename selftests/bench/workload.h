/* SPDX-License-Identifier: GPL-2.0-only */
/* The patterns that pairs_worker runs. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>

/* A warm-up ends after this long, even if it has not taken all its steps. */
#define WARM_UP_NS 300e6

struct plan {
	unsigned int threads;
	size_t smallest, largest;
};

struct round {
	double pair_ns;
	bool disturbed;		/* by the scheduler, where that spoils the time */
};

/* Each start_*() starts its threads and warms up, and its file's *_round() then times a round. */

/* pinned.c */
void start_replacing(const struct plan *plan);
void start_remote(const struct plan *plan);
struct round pinned_round(void);

/* crowd.c */
void start_crowd(const struct plan *plan);
void start_after_spike(const struct plan *plan);
void start_batches(const struct plan *plan);
struct round crowd_round(void);

/* larson.c */
void start_larson(const struct plan *plan);
struct round larson_round(void);

#endif /* BENCH_WORKLOAD_H */
