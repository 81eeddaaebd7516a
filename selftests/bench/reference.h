/* SPDX-License-Identifier: GPL-2.0-only */
/* Textbook best fit and buddy, to compare with the size of pool that tdma needs for a trace. */
#ifndef BENCH_REFERENCE_H
#define BENCH_REFERENCE_H

#include "trace.h"

/* Each says whether a pool of @pool bytes runs the whole trace. */
bool best_fit_runs(const struct trace *trace, uint64_t pool);
bool textbook_buddy_runs(const struct trace *trace, uint64_t pool);

#endif /* BENCH_REFERENCE_H */
