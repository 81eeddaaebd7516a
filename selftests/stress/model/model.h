/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The model of a pool that model.c checks the module against.
 *
 * A worker is a process with CLIENTS clients and at most one file. It writes a stamp, a word with
 * its pid, into each granule that it is granted. A claim is its record that it owns, pins or
 * exports a granule. It adds the claim after the kernel call that takes the granule, and drops it
 * before the call that releases it. So the kernel must never grant a granule that any worker
 * claims. Each worker writes only its own record, so that it can be killed at any point.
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
#define THE_FILE	CLIENTS	/* as an owner */
#define MAX_FILE_GRANULES 4

struct holding {
	atomic_int claims;
	int owner;	/* which of the worker's clients, THE_FILE or NOBODY */
	int last_owner;	/* the last owner, until that is closed */
	bool idle;	/* its bit was set, so the kernel may have taken it since */
	int pins;
	int exports;
	uint64_t stamp;	/* what was written into it after the grant */
};

struct worker {
	atomic_uint generation;	/* odd while it lives; its claims count only then */
	atomic_uint paused_for;	/* the audit that it has paused for */
	atomic_ulong operations;
	pid_t pid;
	struct holding holdings[GRANULES];
	/* Read when it paused. */
	uint64_t idle_bits[CLIENTS];
	uint32_t holder_ids[CLIENTS + 1];
};

/* Each must happen at least once, or the run has tested too little. */
enum outcome {
	GRANTED, REFUSED_FULL, REFUSED_FRAGMENTED, REFUSED_QUOTA, REFUSED_BUSY, IDLE_KEPT,
	IDLE_LOST, FREED_PINNED, FREED_EXPORTED, FORKED, MOVED, INVALID_REFUSED, FILE_GREW,
	FILE_MOVED, FILE_HELD, FILE_REFUSED, OUTCOMES
};

/* In memory that all processes share. */
struct model {
	uint64_t seed;
	int64_t pool_phys;	/* the physical address of the pool's start */
	bool scattered;
	bool resizing;		/* the supervisor keeps resizing the pool */
	unsigned int nr_workers;
	atomic_uint audit;	/* odd while workers must pause */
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
