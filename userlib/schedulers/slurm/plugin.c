// SPDX-License-Identifier: MIT
/*
 * A SPANK plugin that holds each Slurm job to the "--gres=tdma:SIZE" that it was given.
 *
 * Slurm runs one slurmstepd for each step of a job on each node, and each loads the plugin afresh.
 * The extern step comes first and lasts as long as the job. It fetches the job's share, makes its
 * mount, and records the outcome. Every step then sets the quota from that record, and the epilog
 * removes the mount and the record. A prolog would not do: it runs before the job has a cgroup.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "failure.h"
#include "mount.h"
#include "parse.h"
#include "quota.h"
#include "record.h"
#include "share.h"

SPANK_PLUGIN(tdma, 1)

static bool step_may_start;

static int identify_job(spank_t spank, struct job *job)
{
	if (spank_get_item(spank, S_JOB_ID, &job->id) ||
	    spank_get_item(spank, S_JOB_UID, &job->uid) ||
	    spank_get_item(spank, S_JOB_GID, &job->gid))
		return fail("Slurm does not say which job this is");
	snprintf(job->mount, sizeof(job->mount), RUN_FOLDER "/%" PRIu32, job->id);
	snprintf(job->record, sizeof(job->record), RUN_FOLDER "/%" PRIu32 ".share", job->id);
	return 0;
}

static int parse_arguments(int argc, char **argv, struct job *job)
{
	for (int i = 0; i < argc; i++)
		if (parse_argument(argv[i], &job->pool))
			return -1;
	return 0;
}

static int clean_up(const struct job *job)
{
	return remove_job_files(job) ? -1 : remove_record(job);
}

static int provide_share(spank_t spank, const struct job *job, uint64_t *bytes)
{
	uint32_t node;

	/* A requeued job keeps its id, and its last run may have had no epilog. */
	if (clean_up(job))
		return -1;
	if (spank_get_item(spank, S_JOB_NODEID, &node))
		return fail("Slurm does not say which of the job's nodes this is");
	if (fetch_share(job->id, node, bytes))
		return -1;
	if (*bytes && (mount_job_files(job, *bytes) || set_job_quota(*bytes)))
		return -1;
	return 0;
}

static int set_up_extern_step(spank_t spank, const struct job *job)
{
	uint64_t bytes = 0;
	int ret;

	/* The umask is slurmd's, and users have to reach their mounts. */
	if ((mkdir(RUN_FOLDER, 0755) && errno != EEXIST) || chmod(RUN_FOLDER, 0755))
		return fail("cannot make %s: %m", RUN_FOLDER);
	/* Start from nothing, since this step adopts logins even if the rest fails. */
	ret = set_job_quota(0) ? -1 : provide_share(spank, job, &bytes);
	return write_record(job, bytes, ret ? last_failure() : NULL) ? -1 : ret;
}

static int set_environment(spank_t spank, const struct job *job, uint64_t bytes)
{
	char size[24], device[24];

	snprintf(size, sizeof(size), "%" PRIu64, bytes);
	snprintf(device, sizeof(device), "/dev/tdma%u", job->pool);
	/* A job inherits the variables of a job that submitted it, so replace them. */
	if (spank_setenv(spank, "TDMA_JOB_BYTES", size, 1) ||
	    spank_setenv(spank, "TDMA_DEVICE", device, 1) ||
	    (bytes ? spank_setenv(spank, "TDMA_JOB_DIR", job->mount, 1) :
		     spank_unsetenv(spank, "TDMA_JOB_DIR")))
		return fail("cannot set the job's environment");
	return 0;
}

static int set_up_later_step(spank_t spank, const struct job *job)
{
	uint64_t bytes;

	if (check_extern_step() || read_record(job, &bytes))
		return -1;
	/* The quota is there already, unless the module has been reloaded. */
	if (set_job_quota(bytes))
		return -1;
	return set_environment(spank, job, bytes);
}

static int set_up(spank_t spank, int argc, char **argv)
{
	struct job job = { 0 };
	uint32_t step;

	if (identify_job(spank, &job) || parse_arguments(argc, argv, &job))
		return -1;
	if (spank_get_item(spank, S_JOB_STEPID, &step))
		return fail("Slurm does not say which step this is");
	if (step == SLURM_EXTERN_CONT)
		return set_up_extern_step(spank, &job);
	return set_up_later_step(spank, &job);
}

/* An error from here would drain the node and tell the user nothing, so it waits for the tasks. */
int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	if (spank_context() != S_CTX_REMOTE)
		return 0;
	step_may_start = !set_up(spank, argc, argv);
	if (!step_may_start)
		slurm_error("tdma: %s", last_failure());
	return 0;
}

/* In each task, just before its program runs. Standard error is the job's by now. */
int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	if (step_may_start)
		return 0;
	slurm_error("tdma: not starting the job: %s", last_failure());
	/* Slurm would ignore an error if plugstack.conf called the plugin optional. */
	_exit(1);
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
	struct job job = { 0 };

	if (!identify_job(spank, &job) && !clean_up(&job))
		return 0;
	slurm_error("tdma: %s", last_failure());
	return -1;
}
