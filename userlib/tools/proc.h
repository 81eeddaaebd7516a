/* SPDX-License-Identifier: MIT */
/* Parsing a process's files in /proc, where users choose the names. This reads no file. */
#ifndef TDMACTL_PROC_H
#define TDMACTL_PROC_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
	uint64_t start, end;
	uint64_t device, inode;	/* as in struct stat */
};

/* One line of "maps". Its name is left out: backslashes are not escaped, so it is ambiguous. */
bool parse_mapping(const char *line, struct mapping *mapping);

/* The path in cgroup v2, within the @text of "cgroup", which this cuts up; or NULL. */
char *parse_unified_cgroup(char *text);

/* Cut a cgroup's @path back to that of its systemd service. Returns false if it has none. */
bool trim_to_service(char *path);

#endif /* TDMACTL_PROC_H */
