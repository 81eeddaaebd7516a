// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/oom.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define UNLIMITED	(INT64_MAX / 4)

/* Reads the file's start into @text. Returns the rest of the line that begins with @label. */
static char *read_line(const char *folder, const char *name, const char *label, char *text,
		       size_t size)
{
	char path[PATH_MAX], *line;
	ssize_t length;
	int fd;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= PATH_MAX)
		return NULL;
	fd = open64(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	length = read(fd, text, size - 1);
	close(fd);
	text[length < 0 ? 0 : length] = '\0';
	while ((line = strsep(&text, "\n")))
		if (!strncmp(line, label, strlen(label)))
			return line + strlen(label);
	return NULL;
}

/* A missing file or label, and "max", give @otherwise. */
static int64_t read_number(const char *folder, const char *name, const char *label,
			   int64_t otherwise)
{
	char text[512], *end;
	const char *start = read_line(folder, name, label, text, sizeof(text));
	int64_t number = start ? strtoll(start, &end, 10) : 0;

	return start && end != start && number < UNLIMITED ? number : otherwise;
}

static int64_t min_bytes(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

/* Without swap, anonymous and shared memory cannot be reclaimed. */
static int64_t memory_room(const char *cgroup)
{
	int64_t max = read_number(cgroup, "memory.max", "", UNLIMITED);

	if (max == UNLIMITED)
		return max;
	return max - read_number(cgroup, "memory.stat", "anon ", 0) -
	       read_number(cgroup, "memory.stat", "shmem ", 0);
}

bool tdma_exceeds_memory_max(uint64_t bytes)
{
	char text[PATH_MAX], cgroup[sizeof(CGROUP_ROOT) + PATH_MAX];
	const char *own = read_line("/proc/self", "cgroup", "0::", text, sizeof(text));
	int64_t memory = UNLIMITED, swap;
	struct sysinfo machine;

	if (!own || sysinfo(&machine))
		return false;
	swap = (int64_t)machine.freeswap * machine.mem_unit;
	snprintf(cgroup, sizeof(cgroup), CGROUP_ROOT "%s", own);
	for (; strlen(cgroup) >= strlen(CGROUP_ROOT); *strrchr(cgroup, '/') = '\0') {
		memory = min_bytes(memory, memory_room(cgroup));
		swap = min_bytes(swap, read_number(cgroup, "memory.swap.max", "", UNLIMITED));
	}
	return (int64_t)bytes > memory + swap;
}

int tdma_swap_oom_score_adj(int adjustment)
{
	int old = (int)read_number("/proc/self", "oom_score_adj", "", 0);
	int fd = open64("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, "%d", adjustment);
		close(fd);
	}
	return old;
}
