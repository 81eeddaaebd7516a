/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_QUOTA_H
#define TDMA_SLURM_QUOTA_H

#include <stdint.h>

/*
 * Fail unless the job has an extern step. Only that keeps its cgroup from being removed between two
 * steps, and in a new cgroup its files would no longer count.
 */
int check_extern_step(void);

/* Set the quota of the job that this slurmstepd belongs to. */
int set_job_quota(uint64_t bytes);

#endif
