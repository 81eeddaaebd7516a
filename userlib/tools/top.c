// SPDX-License-Identifier: MIT
/* tdmactl top: a live view of the pools and their clients and files. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include <sys/ioctl.h>

#include "clients.h"
#include "locate.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "pools.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "top.h"

#define CLEAR_SCREEN	"\033[H\033[J"
#define WRAP_OFF	"\033[?7l"
#define WRAP_ON		"\033[?7h"

/* Besides pools and holders: the title, a blank, the heading, "and N others" and the cursor's. */
#define OTHER_LINES	5

static struct termios saved_termios;
static volatile sig_atomic_t stopping;

static void request_stop(int signal_number)
{
	stopping = true;
}

static void restore_keyboard(void)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &saved_termios);
}

/* Returns 0 or -ENOTTY. A background job must not read keys: it would get SIGTTIN. */
static int take_keyboard(void)
{
	if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &saved_termios))
		return -ENOTTY;
	atexit(restore_keyboard);
	signal(SIGINT, request_stop);
	signal(SIGQUIT, request_stop);
	signal(SIGTERM, request_stop);
	return 0;
}

/* The mode is set each time, since a shell resets it when the job is suspended. */
static void wait_for_key(void)
{
	struct pollfd keyboard = { .fd = STDIN_FILENO, .events = POLLIN };
	struct termios mode = saved_termios;
	char key;

	mode.c_lflag &= ~(ICANON | ECHO);
	mode.c_cc[VMIN] = 1;
	tcsetattr(STDIN_FILENO, TCSANOW, &mode);
	if (!stopping && poll(&keyboard, 1, options.interval_ms) > 0 &&
	    (read(STDIN_FILENO, &key, 1) != 1 || key == 'q'))
		stopping = true;
}

static uint64_t rows_for_holders(int taken)
{
	struct winsize screen;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) || !screen.ws_row)
		return UINT64_MAX;
	return screen.ws_row > taken ? screen.ws_row - taken : 0;
}

static void show_frame(const struct records *pools, const struct records *holders, bool redraw)
{
	time_t now = time(NULL);
	int lines = OTHER_LINES;

	if (redraw)
		fputs(CLEAR_SCREEN WRAP_OFF, stdout);
	printf("%s%s\n", local_time(now).text, redraw ? "  (q quits)" : "");
	for_each_record(pool, pools)
		lines += show_pool(pool);
	putchar('\n');
	show_holders(holders, redraw ? rows_for_holders(lines) : UINT64_MAX);
	fputs(redraw ? WRAP_ON : "\n", stdout);
}

static void serialize_frame(const struct records *pools, const struct records *holders)
{
	printf("{\"pools\":");
	serialize_records(pools, pool_fields);
	printf(",\"clients\":");
	serialize_records(holders, holder_fields);
	puts("}");
}

static void update(bool redraw)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS), holders = list_holders();

	if (options.format == FORMAT_JSON) {
		serialize_frame(&pools, &holders);
	} else if (options.format == FORMAT_TSV) {
		serialize_records(&holders, holder_fields);
		putchar('\n');
	} else {
		show_frame(&pools, &holders, redraw);
	}
	flush_output();
	free(pools.at);
	free_located(&holders);
	forget_cgroups();
}

int run_top(char **args)
{
	bool redraw = options.format == FORMAT_HUMAN && !options.once &&
		      is_capable_terminal(STDOUT_FILENO);
	bool keyboard = redraw && !take_keyboard();

	for (update(redraw); !options.once; update(redraw)) {
		if (keyboard)
			wait_for_key();
		else
			poll(NULL, 0, options.interval_ms);
		if (stopping)
			break;
	}
	return EXIT_SUCCESS;
}
