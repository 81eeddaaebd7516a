// SPDX-License-Identifier: MIT
/* A job's own tdmafs. */
#include <errno.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slurm/spank.h>

#include "command.h"
#include "failure.h"
#include "mount.h"

/*
 * There is no size=, since the quota is the limit. With one, another job of the same user could
 * fill this mount at its own expense, and leave this job unable to use its share.
 */
int mount_job_files(const struct job *job)
{
	char options[80];

	snprintf(options, sizeof(options), "pool=%u,uid=%u,gid=%u,mode=0700", job->pool, job->uid,
		 job->gid);
	if (mkdir(job->mount, 0700))
		return fail("cannot make %s: %m", job->mount);
	if (mount("none", job->mount, "tdmafs", MS_NOSUID | MS_NODEV, options))
		return fail("cannot mount pool %u on %s: %m", job->pool, job->mount);
	return 0;
}

/*
 * Unmounting alone frees nothing while a process outside the job is in the mount, or a container
 * has a copy of it. So delete the files first, which leaves only those that are open.
 */
static void delete_files(const struct job *job)
{
	const char *find[] = { "find", job->mount, "-xdev", "-mindepth", "1", "-delete", NULL };

	if (run_program(find))
		slurm_error("tdma: %s", last_failure());
}

int remove_job_files(const struct job *job)
{
	if (access(job->mount, F_OK) && errno == ENOENT)
		return 0;
	delete_files(job);
	/* EINVAL: the folder was made, but nothing was mounted on it. */
	if (umount2(job->mount, MNT_DETACH) && errno != EINVAL)
		return fail("cannot unmount %s: %m", job->mount);
	if (rmdir(job->mount))
		return fail("cannot remove %s: %m", job->mount);
	return 0;
}
