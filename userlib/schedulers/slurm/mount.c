// SPDX-License-Identifier: MIT
/* A job's own tdmafs. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <slurm/spank.h>
#include <tdma/ioctl.h>

#include "command.h"
#include "failure.h"
#include "mount.h"

static int check_pool_size(const struct job *job, uint64_t bytes)
{
	struct statvfs info;

	if (statvfs(job->mount, &info))
		return fail("cannot read the size of %s: %m", job->mount);
	if (info.f_blocks * info.f_frsize < bytes)
		return fail("pool %u holds less than the %" PRIu64 "M that Slurm has allocated",
			    job->pool, bytes >> 20);
	return 0;
}

/*
 * The quota alone would not limit the mount. A file counts against its creator, and that may be
 * slurmd, for sbcast, or another job of the user's that has ended since. With one granule to spare,
 * a job that writes too much meets its quota first, and "tdmactl why" can tell of that.
 */
int mount_job_files(const struct job *job, uint64_t bytes)
{
	char options[128];

	snprintf(options, sizeof(options), "pool=%u,size=%" PRIu64 ",uid=%u,gid=%u,mode=0700",
		 job->pool, (uint64_t)(bytes + TDMA_GRANULE_SIZE), job->uid, job->gid);
	if (mkdir(job->mount, 0700))
		return fail("cannot make %s: %m", job->mount);
	if (mount("none", job->mount, "tdmafs", MS_NOSUID | MS_NODEV, options))
		return fail("cannot mount pool %u on %s: %m", job->pool, job->mount);
	return check_pool_size(job, bytes);
}

/*
 * Unmounting alone frees nothing while a process outside the job is in the mount, or a container
 * has a copy of it. So delete the files first, which leaves only those that are open.
 */
static void delete_files(const struct job *job)
{
	const char * const find[] = {
		"find", job->mount, "-xdev", "-mindepth", "1", "-delete", NULL
	};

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
