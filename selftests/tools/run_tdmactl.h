/* SPDX-License-Identifier: GPL-2.0-only */
/* Running the real tdmactl, without a shell: an emulated guest is slow to start a program. */
#ifndef SELFTESTS_RUN_TDMACTL_H
#define SELFTESTS_RUN_TDMACTL_H

#include <poll.h>
#include <pty.h>

#include "sample_pool.h"

#define TDMACTL		"build/bin/tdmactl"
#define SLOW_START_MS	(4 * PATIENCE_MS)

/* A quote, a newline, a colour, a backslash, a bad byte, a C1 control, U+202E and an e acute. */
#define AWKWARD_NAME	"\"\n\033[1m\\\xff\xc2\x9b\xe2\x80\xae\xc3\xa9"
#define AWKWARD_SHOWN	"\"\\x0a\\x1b[1m\\x5c\\xff\\xc2\\x9b\\xe2\\x80\\xae"

/* Both streams of the last command, and its exit status. */
static char output[1 << 18];
static int status;

/* The locale is UTF-8. If the first word starts with a capital, it is an environment variable. */
static inline _Noreturn void exec_tdmactl(const char *words)
{
	char *environment[4] = { "LANG=C.UTF-8", "TERM=xterm" };
	char *argv[16] = { TDMACTL }, *line = strdup(words);

	if (*line >= 'A' && *line <= 'Z')
		environment[2] = strsep(&line, " ");
	for (int i = 1; (argv[i] = strtok_r(line, " ", &line)); i++)
		;
	execve(TDMACTL, argv, environment);
	_exit(127);
}

static inline const char *tdmactl(const char *words)
{
	int fd = memfd_create("output", MFD_CLOEXEC);
	ssize_t length;
	pid_t child;

	IN_CHILD(child) {
		dup2(fd, STDOUT_FILENO);
		dup2(fd, STDERR_FILENO);
		exec_tdmactl(words);
	}
	status = wait_for(child);
	length = pread(fd, output, sizeof(output) - 1, 0);
	output[length > 0 ? length : 0] = 0;
	close(fd);
	return output;
}

static inline const char *with_pid(const char *format)
{
	static char text[512];

	snprintf(text, sizeof(text), format, getpid());
	return text;
}

static inline pid_t start_on_terminal(int *terminal, const char *words)
{
	struct winsize screen = { .ws_row = 16, .ws_col = 80 };
	pid_t parent = getpid(), child = forkpty(terminal, NULL, NULL, &screen);

	if (!child) {
		die_with_parent(parent);
		exec_tdmactl(words);
	}
	return child;
}

/* Read until @text has come, and leave all that was read in output[]. */
static inline bool shows(int terminal, const char *text)
{
	struct pollfd ready = { .fd = terminal, .events = POLLIN };
	int64_t deadline = now_ms() + SLOW_START_MS;
	size_t length = 0;

	for (output[0] = 0; !strstr(output, text); output[++length] = 0)
		if (now_ms() > deadline || length + 2 > sizeof(output) ||
		    poll(&ready, 1, SLOW_START_MS) != 1 || read(terminal, output + length, 1) != 1)
			return false;
	return true;
}

#define EXPECT_RUNS(words) do {		\
	tdmactl(words);			\
	EXPECT_EQ(0, status)		\
		TH_LOG("%s", output);	\
} while (0)

#endif /* SELFTESTS_RUN_TDMACTL_H */
