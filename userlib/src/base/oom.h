/* SPDX-License-Identifier: MIT */
/* Keeping a large allocation of ordinary memory from getting another process killed. */
#ifndef TDMA_BASE_OOM_H
#define TDMA_BASE_OOM_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether @bytes more could not fit under the memory.max of this process's cgroup, or of one above
 * it, whatever the kernel reclaims. False if that cannot be told.
 */
bool tdma_exceeds_memory_max(uint64_t bytes);

#define TDMA_OOM_KILL_FIRST 1000

/* Sets this process's oom_score_adj, if it may. Returns the old value. */
int tdma_swap_oom_score_adj(int adjustment);

#endif /* TDMA_BASE_OOM_H */
