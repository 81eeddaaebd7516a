// SPDX-License-Identifier: GPL-2.0-only
/*
 * How a cgroup is named to userspace: by its path from the root of the reader's cgroup
 * namespace. A directory keeps its name and parents after it is removed, for as long as it
 * has a reference, so an event can name the cgroup of a job that has ended.
 */
#include <linux/nsproxy.h>
#include <linux/string.h>
#include <tdma/ioctl.h>

#include "abi/cgroup_path.h"
#include "compat.h"

static bool tdma_path_leaves_namespace(const char *path)
{
	return !strcmp(path, "/..") || str_has_prefix(path, "/../");
}

/*
 * Write the path of @cgroup, which may be NULL, into TDMA_CGROUP_PATH_SIZE zeroed bytes.
 * Returns false, and leaves it empty, if there is none that the reader may see: a container
 * does not learn the names of cgroups outside it.
 */
bool tdma_cgroup_path(struct kernfs_node *cgroup, bool privileged, char *path)
{
	static const char cut[] = "...";

	if (!cgroup)
		return false;
	/* Kernels differ in what this returns for a long path, but all write what fits. */
	kernfs_path_from_node(cgroup, tdma_cgroup_namespace_dir(), path, TDMA_CGROUP_PATH_SIZE);
	if (strlen(path) == TDMA_CGROUP_PATH_SIZE - 1)
		memcpy(path + TDMA_CGROUP_PATH_SIZE - sizeof(cut), cut, sizeof(cut));
	if (!privileged && tdma_path_leaves_namespace(path))
		path[0] = '\0';
	return path[0];
}
