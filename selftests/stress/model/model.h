/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The model of a pool that model.c checks the module against.
 *
 * A worker claims a granule after the kernel has given it a hold, and drops the claim before it
 * lets go. So at no instant may the kernel grant a granule that anybody claims. Each worker writes
 * only its own record, so that it can be killed at any point.
 */
#ifndef SELFTESTS_MODEL_H
#define SELFTESTS_MODEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define GRANULES	32
#define MAX_WORKERS	8
#define CLIENTS		2	/* for each worker */
#define USERS		3
#define QUOTA_GRANULES	20
#define FIRST_UID	61000
#define NOBODY		(-1)

struct holding {
	atomic_int claims;
	int owner;	/* which of the worker's clients, or NOBODY */
	int grantee;	/* the same, but it stays after a free, until that client is closed */
	bool idle;	/* its bit was set, so the kernel may have taken it since */
	int pins;
	int exports;
	uint64_t stamp;	/* what was written into it after the grant */
};

struct worker {
	atomic_uint life;	/* odd while it lives; even, and its claims are void */
	atomic_uint paused_for;	/* the audit that it is standing still for */
	atomic_ulong operations;
	pid_t pid;
	struct holding holdings[GRANULES];
	/* As it found them when it paused. */
	uint64_t idle_bits[CLIENTS];
	uint32_t client_ids[CLIENTS];
};

/* What must each happen at least once, or the run has proved little. */
enum outcome {
	GRANTED, REFUSED_FULL, REFUSED_FRAGMENTED, REFUSED_QUOTA, REFUSED_BUSY, IDLE_KEPT,
	IDLE_LOST, FREED_PINNED, FREED_EXPORTED, FORKED, MOVED, INVALID_REFUSED, OUTCOMES
};

/* In memory that all processes share. */
struct model {
	uint64_t seed;
	unsigned int nr_workers;
	atomic_uint audit;	/* odd while workers are to stand still */
	atomic_bool failed;
	atomic_ulong outcomes[OUTCOMES];
	struct worker workers[MAX_WORKERS];
};

static struct model *model;

static inline uid_t uid_of(unsigned int worker)
{
	return FIRST_UID + worker % USERS;
}

#endif /* SELFTESTS_MODEL_H */
