/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The model's cgroups. Two workers of different users make a job, and each starts in a cgroup of
 * its own below that. Both levels have a quota. Now and then a worker's cgroup is removed under it.
 */
#ifndef SELFTESTS_MODEL_JOBS_H
#define SELFTESTS_MODEL_JOBS_H

#include "cgroups.h"
#include "model.h"

#define JOB_QUOTA_GRANULES	22
#define WORKER_QUOTA_GRANULES	14

/* The ids of the workers' own cgroups, or 0 for one that was removed. */
static uint64_t own_cgroups[MAX_WORKERS];

/* The next call overwrites the name. */
static const char *job_of(unsigned int worker)
{
	static char name[16];

	snprintf(name, sizeof(name), "/%u", worker / 2);
	return name;
}

static const char *own_cgroup_of(unsigned int worker)
{
	static char name[32];

	snprintf(name, sizeof(name), "/%u/%u", worker / 2, worker);
	return name;
}

/* Before the worker starts. It enters the cgroup itself, before it opens anything. */
static void make_worker_cgroup(unsigned int worker)
{
	if (set_cgroup_quota(job_of(worker), JOB_QUOTA_GRANULES * GRANULE) ||
	    set_cgroup_quota(own_cgroup_of(worker), WORKER_QUOTA_GRANULES * GRANULE))
		ksft_exit_fail_msg("cannot set a cgroup's quota\n");
	own_cgroups[worker] = make_cgroup(own_cgroup_of(worker));
}

/* While it is paused. From now on the job pays, for what it has and for what it opens. */
static bool remove_worker_cgroup(unsigned int worker)
{
	move_to_cgroup(job_of(worker), model->workers[worker].pid);
	own_cgroups[worker] = 0;
	return remove_cgroup(own_cgroup_of(worker));
}

static uint64_t paying_cgroup(unsigned int worker)
{
	return own_cgroups[worker] ?: make_cgroup(job_of(worker));
}

#endif /* SELFTESTS_MODEL_JOBS_H */
