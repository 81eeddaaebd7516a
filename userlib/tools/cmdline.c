// SPDX-License-Identifier: MIT
/* Parsing the command line's options. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmdline.h"
#include "error.h"
#include "escape.h"
#include "options.h"
#include "output.h"
#include "parse.h"
#include "text.h"
#include "util.h"

#define MIN_INTERVAL	0.1
#define MAX_INTERVAL	3600.0
/* What getopt_long() returns for any other argument, if its letters start with "-". */
#define NOT_AN_OPTION	1

void set_pool(const char *text)
{
	uint64_t id;

	accept_or_exit(parse_pool(text, &id));
	if (options.pool != ALL_POOLS && options.pool != (int64_t)id)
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
		return is_capable_terminal(STDOUT_FILENO) && !(no_color && *no_color);
	if (strcmp(when, "always") != 0 && strcmp(when, "never") != 0)
		usage_error("'%s' is not a time for colour; --color takes auto, always or never",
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

/* What follows the name of a program to run is that program's. */
static bool options_have_ended(char **words, int count)
{
	return count == 2 && !strcmp(words[0], "run");
}

enum action parse_options(int argc, char **argv, char **words, int *count)
{
	static const struct option known[] = {
		{ "pool", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{ "tsv", no_argument, NULL, 't' },
		{ "once", no_argument, NULL, '1' },
		{ "dry-run", no_argument, NULL, 'n' },
		{ "watch", no_argument, NULL, 'w' },
		{ "groups", no_argument, NULL, 'g' },
		{ "interval", required_argument, NULL, 'i' },
		{ "color", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{}
	};
	int option;

	options.colour = wants_colour("auto");
	*count = 0;
	while (!options_have_ended(words, *count) &&
	       (option = getopt_long(argc, argv, "-:p:jt1ni:hV", known, NULL)) != -1) {
		switch (option) {
		case NOT_AN_OPTION:
			words[(*count)++] = optarg;
			break;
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
		case 'n':
			options.dry_run = true;
			break;
		case 'w':
			options.watch = true;
			break;
		case 'g':
			options.groups = true;
			break;
		case 'i':
			set_interval(optarg);
			break;
		case 'c':
			options.colour = wants_colour(optarg);
			break;
		case 'h':
			return ACTION_HELP;
		case 'V':
			return ACTION_VERSION;
		default:
			refuse_option(option, argv[optind - 1]);
		}
	}
	while (optind < argc)
		words[(*count)++] = argv[optind++];
	return ACTION_COMMAND;
}

/* Ignoring --dry-run, for one, would do for real what the user only wanted to see. */
void check_flags(const char *command, unsigned int allowed)
{
	const struct {
		const char *name;
		enum flag flag;
		bool given;
	} flags[] = {
		{ "pool", FLAG_POOL, options.pool != ALL_POOLS },
		{ "dry-run", FLAG_DRY_RUN, options.dry_run },
		{ "watch", FLAG_WATCH, options.watch },
		{ "groups", FLAG_GROUPS, options.groups },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flags[i].given && !(allowed & flags[i].flag))
			usage_error("%s takes no --%s; see 'tdmactl help'", command, flags[i].name);
}

void prepare_output_format(void)
{
	if (options.format == FORMAT_HUMAN)
		return;
	options.colour = false;
	use_utf8_locale();
}
