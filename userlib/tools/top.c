// SPDX-License-Identifier: MIT
/* tdmactl top: pools and clients, live. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include <sys/ioctl.h>

#include "export.h"
#include "text.h"

#define CLEAR_SCREEN	"\033[H\033[J"
#define WRAP_OFF	"\033[?7l"
#define WRAP_ON		"\033[?7h"

/* The title, a blank line, the clients' heading and last line, and the cursor's. */
#define OTHER_LINES	5

static struct termios usual_mode;
static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
	stopping = true;
}

static void restore_keyboard(void)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &usual_mode);
}

/* Say whether keys can be read. A job in the background would be stopped for trying. */
static bool take_keyboard(void)
{
	if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &usual_mode))
		return false;
	atexit(restore_keyboard);
	signal(SIGINT, stop);
	signal(SIGQUIT, stop);
	signal(SIGTERM, stop);
	return true;
}

/* The mode is set each time, since a shell resets it when the job is suspended. */
static void wait_for_key(void)
{
	struct pollfd keyboard = { .fd = STDIN_FILENO, .events = POLLIN };
	struct termios mode = usual_mode;
	char key;

	mode.c_lflag &= ~(ICANON | ECHO);
	mode.c_cc[VMIN] = 1;
	tcsetattr(STDIN_FILENO, TCSANOW, &mode);
	if (!stopping && poll(&keyboard, 1, options.interval_ms) > 0 &&
	    (read(STDIN_FILENO, &key, 1) != 1 || key == 'q'))
		stopping = true;
}

static uint64_t rows_for_clients(int taken)
{
	struct winsize screen;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) || !screen.ws_row)
		return UINT64_MAX;
	return screen.ws_row > taken ? screen.ws_row - taken : 0;
}

static void show_frame(const struct records *pools, const struct records *clients, bool redraw)
{
	time_t now = time(NULL);
	int lines = OTHER_LINES;

	if (redraw)
		fputs(CLEAR_SCREEN WRAP_OFF, stdout);
	printf("%s%s\n", clock_time(now).text, redraw ? "  (q quits)" : "");
	for_each_record(pool, pools)
		lines += show_pool(pool);
	putchar('\n');
	show_clients(clients, redraw ? rows_for_clients(lines) : UINT64_MAX);
	fputs(redraw ? WRAP_ON : "\n", stdout);
}

static void export_frame(const struct records *pools, const struct records *clients)
{
	printf("{\"pools\":");
	export_records(pools, pool_fields);
	printf(",\"clients\":");
	export_records(clients, client_fields);
	puts("}");
}

static void update(bool redraw)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS), clients = dump(TDMA_CMD_GET_CLIENTS);

	sort_by_holding(&clients);
	if (options.format == FORMAT_JSON) {
		export_frame(&pools, &clients);
	} else if (options.format == FORMAT_TSV) {
		export_records(&clients, client_fields);
		putchar('\n');
	} else {
		show_frame(&pools, &clients, redraw);
	}
	flush_output();
	free(pools.at);
	free(clients.at);
}

int run_top(char **args)
{
	bool redraw = options.format == FORMAT_HUMAN && !options.once && on_capable_terminal();
	bool keyboard = redraw && take_keyboard();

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
