// SPDX-License-Identifier: MIT
/*
 * tdmactl manages tdma's pools, and shows who holds their memory and why an allocation failed.
 *
 * A pool is a region that the module has reserved. A client is one open file of
 * a pool's device. A holder is a client or a file of tdmafs. An extent is a
 * contiguous range of a pool with one state and one holder. A command asks the
 * module for a netlink dump, gets a record for each pool, holder, extent, user or
 * event, and either shows the records to a person or serializes them as JSON or
 * tab-separated columns.
 */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "cmdline.h"
#include "commands.h"
#include "error.h"
#include "escape.h"
#include "output.h"

static int dispatch(char **args, int count)
{
	const struct command *command = find_command(count ? args[0] : "pools");
	int next = count ? 1 : 0;

	if (next < count && !command->max_args)
		set_pool(args[next++]);
	if (count - next > command->max_args)
		usage_error("'%s' is one word too many for %s; see 'tdmactl help'",
			    printable(args[next + command->max_args]).text, command->name);
	check_flags(command->name, command->flags);
	prepare_output_format();
	return command->run(args + next);
}

int main(int argc, char **argv)
{
	char **words = alloc_or_fail(calloc(argc + 1, sizeof(*words)));
	int status = EXIT_SUCCESS, count;

	setlocale(LC_CTYPE, "");
	switch (parse_options(argc, argv, words, &count)) {
	case ACTION_COMMAND:
		status = dispatch(words, count);
		break;
	case ACTION_HELP:
		status = run_help(NULL);
		break;
	case ACTION_VERSION:
		puts("tdmactl " TDMACTL_VERSION);
		break;
	}
	/* Fail on a write error, so that a script does not trust truncated output. */
	flush_output();
	free(words);
	return status;
}
