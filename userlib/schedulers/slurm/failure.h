/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_FAILURE_H
#define TDMA_SLURM_FAILURE_H

/* Keep the reason for a failure, in place of any earlier one. Returns -1. */
int fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

const char *last_failure(void);

#endif
