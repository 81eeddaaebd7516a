/* SPDX-License-Identifier: MIT */
/* Comparing the machine with a configuration. It changes nothing. */
#ifndef TDMACTL_PLAN_H
#define TDMACTL_PLAN_H

#include "config.h"

/* In the order in which they are taken: what frees memory, then what is hardest to find. */
enum step_kind {
	STEP_SHRINK,
	STEP_CREATE_CONTIGUOUS,
	STEP_GROW,
	STEP_CREATE_SCATTERED,
	STEP_QUOTA,
	STEP_MOUNT,
	STEP_REMOUNT,
	STEP_OWNER,
	/* The rest are only reported. */
	STEP_CONFLICT,		/* the entry cannot be applied, or not without losing data */
	STEP_EXTRA,		/* the machine has something that no entry names */
};

struct step {
	enum step_kind kind;
	const struct entry *entry;	/* NULL for STEP_EXTRA */
	uint64_t pool;			/* ALL_POOLS for a cgroup's quota */
	const char *topic;		/* "pool", "mount" or "quota" */
	char *text;			/* what it does, or what differs */
	char *fix;			/* a command for one that is only reported, or NULL */
};

struct plan {
	const char *path;	/* of the file, and the caller's */
	struct config config;
	struct step *steps;
	size_t count;
};

#define for_each_step(each, plan) \
	for (const struct step *(each) = (plan)->steps; \
	     (each) && (each) < (plan)->steps + (plan)->count; (each)++)

/*
 * Returns NULL, or for a bad file "PATH:LINE: cause", which the caller frees. Either way, free
 * @plan. Without the module there are no pools, and without privilege no quotas to compare.
 */
char *make_plan(struct plan *plan, const char *path);
void free_plan(struct plan *plan);

#endif /* TDMACTL_PLAN_H */
