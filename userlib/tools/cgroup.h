/* SPDX-License-Identifier: MIT */
/* Finding and showing cgroups. Their names are users' text, so they are shown escaped. */
#ifndef TDMACTL_CGROUP_H
#define TDMACTL_CGROUP_H

#include <limits.h>

#include "record.h"

/* Print a cgroup's @path or, if the reader may not see that, its @id. */
void show_cgroup(const char *path, uint64_t id);

/* Print @prefix and "cgroup /job" for the one that pays for @record, unless that is the root. */
void show_paying_cgroup(const char *prefix, const struct record *record);

/* Print how to raise the cgroup's quota that refused @failure. */
void show_cgroup_remedy(const struct record *failure);

/* Set @directory to the cgroup of the systemd service that runs this process, or fail. */
void find_own_service(char directory[2 * PATH_MAX]);

/* Explain an error of set_cgroup_quota(), or of opening the directory for it. */
const char *cgroup_error(int err);

#endif /* TDMACTL_CGROUP_H */
