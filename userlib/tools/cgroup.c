// SPDX-License-Identifier: MIT
/* Finding and showing cgroups. The module gives each one's id, and its path in the hierarchy. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/stat.h>
#include <tdma/ioctl.h>

#include "cgroup.h"
#include "error.h"
#include "escape.h"
#include "file.h"
#include "proc.h"
#include "util.h"

void show_cgroup(const char *path, uint64_t id)
{
	if (path)
		print_escaped(path);
	else
		printf("(id %" PRIu64 ", outside this cgroup namespace)", id);
}

void show_paying_cgroup(const char *prefix, const struct record *record)
{
	if (!has(record, CGROUP_ID) || (record->cgroup && !strcmp(record->cgroup, "/")))
		return;
	printf("%scgroup ", prefix);
	show_cgroup(record->cgroup, get(record, CGROUP_ID));
}

static const char * const mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

/* The id tells a cgroup from a later one of the same name, and from a path that was cut. */
static bool find_directory(const char *path, uint64_t id, char directory[PATH_MAX])
{
	struct stat64 info;

	for (size_t i = 0; path && i < ARRAY_SIZE(mounts); i++) {
		snprintf(directory, PATH_MAX, "%s%s", mounts[i], path);
		if (!stat64(directory, &info) && info.st_ino == id)
			return true;
	}
	return false;
}

void show_cgroup_remedy(const struct record *failure)
{
	uint64_t mib = (get(failure, CGROUP_CHARGED_BYTES) >> 20) + (get(failure, LENGTH) >> 20);
	char directory[PATH_MAX];

	if (!find_directory(failure->quota_cgroup, get(failure, QUOTA_CGROUP_ID), directory)) {
		printf("give the job a quota of at least %" PRIu64
		       "M; its cgroup has gone, or cannot be reached from here", mib);
		return;
	}
	printf("sudo tdmactl quota cgroup ");
	print_shell_word(directory);
	printf(" %" PRIu64 "M", mib);
}

void find_own_service(char directory[2 * PATH_MAX])
{
	bool hybrid = !access("/sys/fs/cgroup/unified/cgroup.procs", F_OK);
	char *text = read_whole("/proc/self/cgroup"), *path = parse_unified_cgroup(text);

	if (!path)
		fail("cannot find this process's cgroup v2 in /proc/self/cgroup");
	if (!trim_to_service(path))
		fail("the cgroup %s is not a service's; put this in a unit's ExecStartPre=+",
		     printable(path).text);
	snprintf(directory, 2 * PATH_MAX, "%s%s", mounts[hybrid], path);
	free(text);
}

const char *cgroup_error(int err)
{
	static struct strbuf text;

	switch (-err) {
	case EBADF:
	case ENOTDIR:
		return "it is not a cgroup; name a directory of cgroup v2, like /sys/fs/cgroup/job";
	case ENOENT:
		return "there is no such cgroup; name its directory, as in /sys/fs/cgroup/job";
	case EPERM:
		return "not permitted; only the host's root can";
	case EOPNOTSUPP:
		return "the loaded module is too old to have quotas for cgroups";
	case ERANGE:
		text = strfmt("it is more than %d levels deep; limit an ancestor instead",
			      TDMA_MAX_CGROUP_DEPTH);
		return text.text;
	case ENOSPC:
		text = strfmt("the module already tracks %d cgroups; remove some",
			      2 * TDMA_MAX_CGROUPS);
		return text.text;
	default:
		return strerror(-err);
	}
}
