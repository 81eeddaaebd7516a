/* SPDX-License-Identifier: MIT */
/* Definitions that belong to no one file. */
#ifndef TDMACTL_UTIL_H
#define TDMACTL_UTIL_H

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

#define SYSFS_POOLS	"/sys/class/tdma"

#endif /* TDMACTL_UTIL_H */
