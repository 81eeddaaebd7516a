// SPDX-License-Identifier: MIT
/* Parsing a process's files in /proc. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <sys/sysmacros.h>

#include "proc.h"

bool parse_mapping(const char *line, struct mapping *mapping)
{
	unsigned int major, minor;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %x:%x %" SCNu64, &mapping->start,
		   &mapping->end, &major, &minor, &mapping->inode) != 5)
		return false;
	mapping->device = makedev(major, minor);
	return true;
}

char *parse_unified_cgroup(char *text)
{
	for (char *line; (line = strsep(&text, "\n"));)
		if (!strncmp(line, "0::/", strlen("0::/")))
			return line + strlen("0::");
	return NULL;
}

/* Returns where @suffix starts, or NULL if @path does not end in it. */
static char *find_suffix(char *path, const char *suffix)
{
	size_t length = strlen(path), wanted = strlen(suffix);

	return length >= wanted && !strcmp(path + length - wanted, suffix) ?
	       path + length - wanted : NULL;
}

bool trim_to_service(char *path)
{
	/* systemd runs the ExecStartPre= of a service with Delegate= there. */
	char *control = find_suffix(path, ".service/.control");

	if (control)
		control[strlen(".service")] = 0;
	return find_suffix(path, ".service");
}
