/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_JOB_H
#define TDMA_SLURM_JOB_H

#include <stdint.h>
#include <sys/types.h>

/* It has each job's mount and record. */
#define RUN_FOLDER "/run/tdma-slurm"

struct job {
	uint32_t id;
	uid_t uid;
	gid_t gid;
	unsigned int pool;
	char mount[64];		/* RUN_FOLDER/ID */
	char record[64];	/* RUN_FOLDER/ID.share */
};

#endif
