/* SPDX-License-Identifier: MIT */
/* A mount table, as in /proc/PID/mounts. */
#ifndef TDMACTL_MOUNT_TABLE_H
#define TDMACTL_MOUNT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OWN_MOUNTS	"/proc/self/mounts"
#define NOT_TDMAFS	(-1)

struct mount_entry {
	const char *path;
	const char *type;
	bool read_only;
	int64_t pool;	/* below MAX_POOLS, or NOT_TDMAFS */
	uint64_t size;	/* tdmafs's size=, or 0 */
};

struct mount_table {
	struct mount_entry *at;
	size_t count;
	char *text;	/* which the entries point into */
};

/* The table takes @text over. A file that cannot be read gives an empty table. */
struct mount_table parse_mount_table(char *text);
struct mount_table read_mount_table(const char *path);
void free_mount_table(struct mount_table *table);

/* The mount that is on top at exactly @path, or NULL. */
const struct mount_entry *find_mount(const struct mount_table *table, const char *path);

#endif /* TDMACTL_MOUNT_TABLE_H */
