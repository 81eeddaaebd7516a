// SPDX-License-Identifier: MIT
/* Running another program from inside slurmstepd. */
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "failure.h"

/* Returns an errno. Our own standard output may be a pipe to slurmd, so none may go there. */
static int spawn(const char *const argv[], int output, pid_t *pid)
{
	char *const no_environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	int ret = posix_spawn_file_actions_init(&actions);

	if (ret)
		return ret;
	ret = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!ret)
		ret = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	if (!ret)
		ret = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv,
				   no_environment);
	posix_spawn_file_actions_destroy(&actions);
	return ret;
}

static int run_into(const char *const argv[], int output)
{
	char text[512] = "";
	int ret, status;
	pid_t pid;

	ret = spawn(argv, output, &pid);
	if (ret)
		return fail("cannot run %s: %s", argv[0], strerror(ret));
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return fail("cannot wait for %s: %m", argv[0]);
	if (!status)
		return 0;
	if (pread(output, text, sizeof(text) - 1, 0) <= 0)
		return fail("%s failed with wait status %#x", argv[0], status);
	return fail("%.*s", (int)strcspn(text, "\n"), text);
}

int run_program(const char *const argv[])
{
	int output = memfd_create("output", MFD_CLOEXEC);
	int ret;

	if (output < 0)
		return fail("cannot run %s: %m", argv[0]);
	ret = run_into(argv, output);
	close(output);
	return ret;
}
