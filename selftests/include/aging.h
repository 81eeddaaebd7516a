/* SPDX-License-Identifier: GPL-2.0-only */
/* Making a guest's memory like that of a host that has been up for weeks. */
#ifndef SELFTESTS_AGING_H
#define SELFTESTS_AGING_H

#include <sys/resource.h>

#include "common_test.h"

/* Leave a page of the kernel's in most 16 MiB, by filling memory with pipes and closing most. */
static inline void age_memory(void)
{
	uint64_t count = (number_in("/proc/meminfo", "MemAvailable:") * KIB - 24 * MIB) / MIB;
	int (*pipes)[2] = calloc(count, sizeof(*pipes));
	static char buffer[MIB];

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count + 1024, count + 1024 });
	for (uint64_t i = 0; i < count; i++)
		if (pipe(pipes[i]) || fcntl(pipes[i][1], F_SETPIPE_SZ, MIB) < 0 ||
		    write(pipes[i][1], buffer, MIB) != MIB || close(pipes[i][1]))
			ksft_exit_fail_msg("cannot fill a pipe (errno %d)\n", errno);
	for (uint64_t i = 0; i < count; i++)
		if (i % 16 ? close(pipes[i][0]) : read(pipes[i][0], buffer, MIB - 1) < 0)
			ksft_exit_fail_msg("cannot empty a pipe (errno %d)\n", errno);
	free(pipes);
}

#endif /* SELFTESTS_AGING_H */
