/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_MOUNT_H
#define TDMA_SLURM_MOUNT_H

#include "job.h"

int mount_job_files(const struct job *job, uint64_t bytes);

/* Succeeds if the job has no mount. */
int remove_job_files(const struct job *job);

#endif
