// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: reap COMMAND [ARG...]
 *
 * Run a command, kill every process that it leaves behind, and exit with its status. Killing its
 * process group would not do: the kselftest harness gives each test a group of its own. As a child
 * subreaper, this process inherits every orphan below it, whatever its group, session or user.
 */
#include <dirent.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FAILED		125
#define NOT_FOUND	127
#define SIGNALLED	128	/* plus the signal's number, as in the shell */
#define KILL_SECONDS	30

/* Returns 0 if the process is gone. */
static pid_t parent_of(pid_t pid)
{
	char path[32], line[256] = "";
	const char *name_end;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "re");
	if (!file)
		return 0;
	line[fread(line, 1, sizeof(line) - 1, file)] = '\0';
	fclose(file);
	/* The line starts "PID (NAME) S PARENT", where S is a letter and NAME can be anything. */
	name_end = strrchr(line, ')');
	return name_end ? strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

static void kill_children(void)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		err(FAILED, "/proc");
	while ((entry = readdir(proc))) {
		pid_t pid = strtol(entry->d_name, NULL, 10);

		if (pid > 0 && parent_of(pid) == getpid())
			kill(pid, SIGKILL);
	}
	closedir(proc);
}

/* Collects the children that have ended, and returns whether any is still running. */
static bool children_remain(void)
{
	pid_t pid;

	do
		pid = waitpid(-1, NULL, WNOHANG);
	while (pid > 0);
	return pid == 0;
}

/* Each round makes the killed processes' children ours, for the next round. */
static void kill_descendants(void)
{
	time_t deadline = time(NULL) + KILL_SECONDS;

	while (children_remain()) {
		if (time(NULL) > deadline)
			errx(FAILED, "a process is still there %d s after SIGKILL", KILL_SECONDS);
		kill_children();
		usleep(10000);
	}
}

/* Returns the command's status, or gives up on it at any of @signals other than SIGCHLD. */
static int wait_for(pid_t command, const sigset_t *signals)
{
	int received, status;
	pid_t pid;

	while (!sigwait(signals, &received) && received == SIGCHLD) {
		while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
			if (pid == command)
				return WIFEXITED(status) ? WEXITSTATUS(status) :
							   SIGNALLED + WTERMSIG(status);
		}
	}
	return SIGNALLED + received;
}

int main(int argc, char **argv)
{
	sigset_t signals, old_mask;
	pid_t command;
	int status;

	if (argc < 2)
		errx(FAILED, "usage: reap COMMAND [ARG...]");
	if (prctl(PR_SET_CHILD_SUBREAPER, 1))
		err(FAILED, "PR_SET_CHILD_SUBREAPER");
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, &old_mask);

	command = fork();
	if (command < 0)
		err(FAILED, "fork");
	if (!command) {
		sigprocmask(SIG_SETMASK, &old_mask, NULL);
		execvp(argv[1], argv + 1);
		err(NOT_FOUND, "%s", argv[1]);
	}
	status = wait_for(command, &signals);
	kill_descendants();
	return status;
}
