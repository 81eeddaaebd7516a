/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_AFFINITY_H
#define SELFTESTS_AFFINITY_H

#include <sched.h>
#include <stdbool.h>

/* Moves the calling thread to @cpu, and keeps it there. */
static inline bool run_on(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return !sched_setaffinity(0, sizeof(only), &only);
}

#endif /* SELFTESTS_AFFINITY_H */
