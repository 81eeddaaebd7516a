/* SPDX-License-Identifier: MIT */
/* Definitions that belong to no one file. */
#ifndef TDMACTL_UTIL_H
#define TDMACTL_UTIL_H

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

#define SYSFS_POOLS	"/sys/class/tdma"
#define SYSFS_MODULE	"/sys/module/tdma"

#define RELOAD_MODULE	"sudo modprobe -r tdma && sudo modprobe tdma && " \
			"sudo systemctl restart tdma  # once nothing uses a pool; or reboot"

#endif /* TDMACTL_UTIL_H */
