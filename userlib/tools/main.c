// SPDX-License-Identifier: MIT
/* tdmactl: shows who holds tdma's pools and why an allocation failed. This is its command line. */
#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tdmactl.h"
#include "text.h"

#define MIN_INTERVAL	0.1
#define MAX_INTERVAL	3600.0

struct options options = { .interval_ms = 1000, .pool = ALL_POOLS };

static int run_help(char **args);

static const struct command {
	const char *name;
	int (*run)(char **args);
	int max_args;	/* with none of its own, it takes a pool */
	const char *synopsis;
	const char *summary;
} commands[] = {
	{ "pools", run_pools, 0, "[POOL]", "each pool at a glance (the default)" },
	{ "clients", run_clients, 0, "[POOL]", "who holds the memory, largest first" },
	{ "map", run_map, 0, "[POOL]", "a picture of who holds what, and of the gaps" },
	{ "top", run_top, 0, "[POOL]", "pools and clients, live" },
	{ "events", run_events, 0, "[POOL]", "recent events, then new ones as they come" },
	{ "why", run_why, 1, "[PID|NAME]", "why an allocation failed, and what to do" },
	{ "quota", run_quota, 3, "", "what each user holds, and may hold" },
	{ "quota", run_quota, 3, "set USER SIZE", "limit a user; SIZE is as in 512M, 2G or max" },
	{ "quota", run_quota, 3, "clear USER", "put a user back under the default" },
	{ "quota", run_quota, 3, "default SIZE", "limit each user who has no quota of their own" },
	{ "metrics", run_metrics, 0, "[POOL]", "Prometheus text" },
	{ "check", run_check, 0, "[POOL]", "what is wrong with this machine, and the fix" },
	{ "help", run_help, 1, "", "this text" },
};

static int run_help(char **args)
{
	puts("Usage: tdmactl [OPTION...] [COMMAND]\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %s %-*s %s\n", commands[i].name, 21 - (int)strlen(commands[i].name),
		       commands[i].synopsis, commands[i].summary);
	puts("\nOptions:\n"
	     "  -p, --pool POOL        only this pool, as in 0, tdma0 or /dev/tdma0\n"
	     "  -j, --json             JSON, with sizes in bytes\n"
	     "  -t, --tsv              tab-separated columns, with sizes in bytes\n"
	     "  -1, --once             top and events: print once and exit\n"
	     "  -i, --interval SECONDS top: the time between updates (default: 1)\n"
	     "      --color WHEN       auto (default), always or never\n"
	     "  -h, --help             this text\n"
	     "  -V, --version          the version\n"
	     "\nWithout CAP_SYS_ADMIN you see only your own clients and events. See tdmactl(8).");
	return EXIT_SUCCESS;
}

static int run_version(char **args)
{
	puts("tdmactl " TDMACTL_VERSION);
	return EXIT_SUCCESS;
}

/* A script must not take half of a file for the whole. */
static _Noreturn void finish(int status)
{
	flush_output();
	exit(status);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

static void set_pool(const char *text)
{
	uint32_t id;

	if (!parse_u32(skip_prefix(skip_prefix(text, "/dev/"), "tdma"), &id))
		usage_error("'%s' is not a pool; name one as in 0, tdma0 or /dev/tdma0",
			    printable(text).text);
	if (options.pool != ALL_POOLS && options.pool != id)
		usage_error("'%s' is a second pool; name one, or none for all",
			    printable(text).text);
	options.pool = id;
}

static void set_interval(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= MIN_INTERVAL && seconds <= MAX_INTERVAL))
		usage_error("'%s' is not an interval; give seconds, from %g to %g",
			    printable(text).text, MIN_INTERVAL, MAX_INTERVAL);
	options.interval_ms = (int)(seconds * 1000);
}

static bool wants_colour(const char *when)
{
	const char *no_color = getenv("NO_COLOR");

	if (!strcmp(when, "auto"))
		return on_capable_terminal() && !(no_color && *no_color);
	if (strcmp(when, "always") != 0 && strcmp(when, "never") != 0)
		usage_error("'%s' is not a time for colour; use auto, always or never",
			    printable(when).text);
	return !strcmp(when, "always");
}

static _Noreturn void refuse_option(int result, const char *word)
{
	char letter[] = { '-', (char)optopt, 0 };

	if (result == ':')
		usage_error("'%s' needs a value; see 'tdmactl help'", printable(word).text);
	usage_error("'%s' is not an option; see 'tdmactl help'",
		    printable(!strncmp(word, "--", 2) || !optopt ? word : letter).text);
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "pool", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{ "tsv", no_argument, NULL, 't' },
		{ "once", no_argument, NULL, '1' },
		{ "interval", required_argument, NULL, 'i' },
		{ "color", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{}
	};
	int option;

	options.colour = wants_colour("auto");
	while ((option = getopt_long(argc, argv, ":p:jt1i:hV", known, NULL)) != -1) {
		switch (option) {
		case 'p':
			set_pool(optarg);
			break;
		case 'j':
			options.format = FORMAT_JSON;
			break;
		case 't':
			options.format = FORMAT_TSV;
			break;
		case '1':
			options.once = true;
			break;
		case 'i':
			set_interval(optarg);
			break;
		case 'c':
			options.colour = wants_colour(optarg);
			break;
		case 'h':
			finish(run_help(NULL));
		case 'V':
			finish(run_version(NULL));
		default:
			refuse_option(option, argv[optind - 1]);
		}
	}
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	usage_error("'%s' is not a command; see 'tdmactl help'", printable(name).text);
}

int main(int argc, char **argv)
{
	const struct command *command = commands;

	setlocale(LC_CTYPE, "");
	parse_options(argc, argv);
	if (optind < argc)
		command = find_command(argv[optind++]);
	if (optind < argc && !command->max_args)
		set_pool(argv[optind++]);
	if (argc - optind > command->max_args)
		usage_error("'%s' is one word too many for %s; see 'tdmactl help'",
			    printable(argv[optind + command->max_args]).text, command->name);
	if (options.format != FORMAT_HUMAN)
		write_for_programs();
	finish(command->run(argv + optind));
}
