/* SPDX-License-Identifier: MIT */
/* Parsing the text that the plugin is given. This reads no file, and needs nothing of Slurm's. */
#ifndef TDMA_SLURM_PARSE_H
#define TDMA_SLURM_PARSE_H

#include <stdint.h>

/* The module's limits. */
#define MAX_POOLS	32
#define MAX_POOL_BYTES	(2ULL << 40)

/* Each returns 0, or the result of fail(). */

/* One word of the plugin's line in plugstack.conf. */
int parse_argument(const char *word, unsigned int *pool);

/* A job's share in whole granules, from a node's GRES @list, which may be NULL and is cut up. */
int parse_share(char *list, uint64_t *bytes);

/* Cut a step's cgroup @path back to its job's. */
int trim_to_job(char *path);

/* A record is a share, or else the reason to fail with. */
int parse_record(const char *text, uint64_t *bytes);

#endif
