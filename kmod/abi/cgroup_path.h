/* SPDX-License-Identifier: GPL-2.0-only */
/* How a cgroup is named to userspace. */
#ifndef TDMA_CGROUP_PATH_H
#define TDMA_CGROUP_PATH_H

#include <linux/kernfs.h>

bool tdma_cgroup_path(struct kernfs_node *cgroup, bool privileged, char *path);

#endif /* TDMA_CGROUP_PATH_H */
