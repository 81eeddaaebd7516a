/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Child processes. Each is killed when its parent exits, so a test that fails halfway leaves none
 * to disturb the next test.
 */
#ifndef SELFTESTS_CHILDREN_H
#define SELFTESTS_CHILDREN_H

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel forgets this when the process changes its user or group, so call it again then. */
static inline void die_with_parent(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* It may have exited already. A parent outside this pid namespace shows as 0. */
	if (getppid() && getppid() != parent)
		raise(SIGKILL);
}

/* Stores fork()'s result in @pid. Returns true in the child. */
static inline bool forks_into_child(pid_t *pid)
{
	pid_t parent = getpid();

	*pid = fork();
	if (!*pid)
		die_with_parent(parent);
	return !*pid;
}

/* Run the next statement in a child. Its failed EXPECTs count only if the test has a fixture. */
#define IN_CHILD(pid) for (; forks_into_child(&(pid)); _exit(0))

/* Returns the child's exit status, or 128 plus the signal that killed it. */
static inline int wait_for(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Zeroed memory that forked children share. */
static inline void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

#endif /* SELFTESTS_CHILDREN_H */
