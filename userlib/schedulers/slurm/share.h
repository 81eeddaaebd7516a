/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_SHARE_H
#define TDMA_SLURM_SHARE_H

#include <stdint.h>

/* Ask slurmctld for a job's share of one of its nodes, which are numbered from 0. */
int fetch_share(uint32_t job, uint32_t node, uint64_t *bytes);

#endif
