// SPDX-License-Identifier: MIT
/* The quota of a job's cgroup. */
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "failure.h"
#include "parse.h"
#include "quota.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define CGROUP_PATH_MAX	(sizeof(CGROUP_ROOT) + PATH_MAX)

static int find_job_cgroup(char path[CGROUP_PATH_MAX])
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];
	bool found = false;

	if (!file)
		return fail("cannot read /proc/self/cgroup: %m");
	while (!found && fgets(line, sizeof(line), file))
		found = !strncmp(line, "0::", 3);
	fclose(file);

	if (!found)
		return fail("the job has no cgroup; Slurm needs cgroup v2");
	if (trim_to_job(line + 3))
		return -1;
	snprintf(path, CGROUP_PATH_MAX, CGROUP_ROOT "%s", line + 3);
	return 0;
}

int check_extern_step(void)
{
	char cgroup[CGROUP_PATH_MAX], step[CGROUP_PATH_MAX + sizeof("/step_extern")];

	if (find_job_cgroup(cgroup))
		return -1;
	snprintf(step, sizeof(step), "%s/step_extern", cgroup);
	if (access(step, F_OK))
		return fail("the job has no extern step; slurm.conf needs PrologFlags=Contain");
	return 0;
}

int set_job_quota(uint64_t bytes)
{
	char cgroup[CGROUP_PATH_MAX], size[24];

	if (find_job_cgroup(cgroup))
		return -1;
	snprintf(size, sizeof(size), "%" PRIu64, bytes);
	return run_program((const char *[]){ "tdmactl", "quota", "cgroup", cgroup, size, NULL });
}
