// SPDX-License-Identifier: GPL-2.0-only
/* Linked into libtdma for make coverage. Tests end in _exit(), which would lose gcov's counts. */
#include <sys/syscall.h>
#include <unistd.h>

void __gcov_dump(void); /* NOLINT(bugprone-reserved-identifier) */

void _exit(int status)
{
	__gcov_dump();
	for (;;)
		syscall(SYS_exit_group, status);
}
