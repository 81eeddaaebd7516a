/* SPDX-License-Identifier: MIT */
/* Looking at the mounts of tdmafs, and making them. */
#ifndef TDMACTL_MOUNTS_H
#define TDMACTL_MOUNTS_H

#include "mount_table.h"
#include "settings.h"

enum site {
	SITE_FREE,	/* an empty directory, or none yet */
	SITE_TDMAFS,
	SITE_TAKEN,	/* by anything that a mount would hide */
};

/* For SITE_TDMAFS, sets @found to its POOL, SIZE and NR_INODES. For SITE_TAKEN, sets @why. */
enum site inspect_site(const struct mount_table *table, const char *path, struct settings *found,
		       const char **why);

/* These return 0 or a negative errno. Mounting makes the directory, if there is none. */
int mount_tdmafs(const char *path, const struct settings *settings);
int remount_tdmafs(const char *path, const struct settings *settings);

#endif /* TDMACTL_MOUNTS_H */
