/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_RECORD_H
#define TDMA_SLURM_RECORD_H

#include "job.h"

/* Record the job's share, or with a @failure, the reason why it has none. */
int write_record(const struct job *job, uint64_t bytes, const char *failure);

/* Get the recorded share, or fail with the recorded reason. */
int read_record(const struct job *job, uint64_t *bytes);

/* Succeeds if the job has no record. */
int remove_record(const struct job *job);

#endif
