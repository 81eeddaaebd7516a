// SPDX-License-Identifier: MIT
/*
 * A long call runs inside sendmsg(), and any signal that has a handler ends it. So its progress
 * is shown by a child process, and not from a timer.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sys/prctl.h>
#include <sys/wait.h>

#include "long_call.h"
#include "netlink.h"
#include "output.h"
#include "util.h"

#define PROGRESS_MS	100
#define ERASE_LINE	"\r\033[K"

static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
static volatile sig_atomic_t interruption;

static void note_signal(int number)
{
	interruption = number;
}

/* One that is ignored, as under nohup, stays so. */
static void handle_endings(void (*handler)(int))
{
	struct sigaction now;

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &now) && now.sa_handler != SIG_IGN)
			sigaction(endings[i], &(struct sigaction){ .sa_handler = handler }, NULL);
}

static _Noreturn void show_progress(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	forget_connection();
	while (getppid() == parent) {
		struct records calls;

		poll(NULL, 0, PROGRESS_MS);
		calls = dump_every_pool(TDMA_CMD_GET_PROGRESS);
		for_each_record(call, &calls)
			fprintf(stderr, ERASE_LINE "tdma%" PRIu64 ": %s, on the way to %s",
				get(call, POOL), human_size(get(call, TOTAL_BYTES)).text,
				human_size(get(call, SIZE_BYTES)).text);
		free(calls.at);
	}
	_exit(EXIT_SUCCESS);
}

/* Returns the child's pid, or -1 if there is none. */
static pid_t start_progress(void)
{
	pid_t parent = getpid(), child;

	if (!is_capable_terminal(STDERR_FILENO))
		return -1;
	flush_output();
	child = fork();
	if (!child)
		show_progress(parent);
	return child;
}

static void stop_progress(pid_t child)
{
	if (child < 0)
		return;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	fputs(ERASE_LINE, stderr);
}

static struct record request_for(enum tdma_cmd command, const struct settings *settings)
{
	static const enum tdma_attr attrs[] = {
		[SETTING_POOL] = TDMA_A_POOL,
		[SETTING_SIZE] = TDMA_A_SIZE_BYTES,
		[SETTING_MAX] = TDMA_A_MAX_BYTES,
		[SETTING_LAYOUT] = TDMA_A_LAYOUT,
		[SETTING_NODE] = TDMA_A_NODE,
		[SETTING_BELOW] = TDMA_A_BELOW,
	};
	unsigned int sent = settings->given;
	struct record request = {};

	if (command != TDMA_CMD_CREATE_POOL)
		sent &= ONLY(POOL) | ONLY(SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++) {
		request.present[attrs[i]] = sent & 1U << i;
		request.value[attrs[i]] = settings->value[i];
	}
	return request;
}

static const char *describe_errno(int err)
{
	if (err == -EPERM)
		return "only the host's root can";
	if (err == -EOPNOTSUPP)
		return "the loaded module is too old for that";
	return err == -ENODEV ? "there is no such pool" : strerror(-err);
}

struct outcome long_call(enum tdma_cmd command, const struct settings *settings)
{
	struct record request = request_for(command, settings);
	struct outcome outcome = {};
	const char *message;
	pid_t progress;

	require_module();
	progress = start_progress();
	handle_endings(note_signal);
	outcome.err = change_pool(command, &request, &outcome.pool, &message);
	handle_endings(SIG_DFL);
	stop_progress(progress);
	if (outcome.err)
		outcome.cause = *message ? message : describe_errno(outcome.err);
	return outcome;
}

bool was_interrupted(void)
{
	return interruption;
}

/* A shell ends a script or a loop only if the signal itself ended the program. */
void die_if_interrupted(void)
{
	if (!interruption)
		return;
	flush_output();
	raise(interruption);
}
