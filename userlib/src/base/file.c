// SPDX-License-Identifier: MIT
/*
 * fstat() cannot tell open files apart, since all eventfds share one inode. kcmp() can, but many
 * kernels lack it, and seccomp filters commonly forbid it.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"

#ifndef F_DUPFD_QUERY
#define F_DUPFD_QUERY 1027	/* since Linux 6.10 */
#endif

/* An epoll set is keyed by open file and descriptor number. So add both files under one number. */
static bool collide_in_epoll(int fd, int other)
{
	struct epoll_event event = {};
	int set = epoll_create1(EPOLL_CLOEXEC), number;
	bool collide;

	if (set < 0)
		return false;
	number = fcntl(other, F_DUPFD_CLOEXEC, 0);
	collide = number >= 0 && !epoll_ctl(set, EPOLL_CTL_ADD, number, &event) &&
		  dup3(fd, number, O_CLOEXEC) == number &&
		  epoll_ctl(set, EPOLL_CTL_ADD, number, &event) && errno == EEXIST;
	if (number >= 0)
		close(number);
	close(set);
	return collide;
}

bool tdma_is_same_file(int fd, int other)
{
	int same = fcntl(fd, F_DUPFD_QUERY, other);

	if (same >= 0 || errno == EBADF)
		return same == 1;
	return collide_in_epoll(fd, other);
}
