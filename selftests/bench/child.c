// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <libgen.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "util.h"

char *sibling_program(const char *name)
{
	char *self = realpath("/proc/self/exe", NULL), *path;

	if (!self || asprintf(&path, "%s/%s", dirname(self), name) < 0)
		err(1, "cannot find %s", name);
	free(self);
	return path;
}

void child_start(struct child *child, const char *const argv[], const char *preload)
{
	int down[2], up[2];

	if (pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC))
		err(1, "pipe");
	fflush(NULL);
	child->pid = fork();
	if (child->pid < 0)
		err(1, "fork");
	if (!child->pid) {
		dup2(down[0], STDIN_FILENO);
		dup2(up[1], STDOUT_FILENO);
		if (preload)
			setenv("LD_PRELOAD", preload, 1);
		execvp(argv[0], (char *const *)argv);
		err(1, "cannot run %s", argv[0]);
	}
	close(down[0]);
	close(up[1]);
	child->input = fdopen(down[1], "w");
	child->output = fdopen(up[0], "r");
	if (!child->input || !child->output)
		err(1, "fdopen");
}

void child_finish(struct child *child)
{
	int status;

	fclose(child->input);
	if (waitpid(child->pid, &status, 0) < 0)
		err(1, "waitpid");
	if (status)
		errx(1, "a worker failed, with wait status %#x", status);
	fclose(child->output);
}
