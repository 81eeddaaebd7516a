// SPDX-License-Identifier: MIT
/* The table of commands, and the help that is made from it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apply.h"
#include "cdi.h"
#include "check.h"
#include "clients.h"
#include "cmdline.h"
#include "commands.h"
#include "error.h"
#include "escape.h"
#include "events.h"
#include "manage.h"
#include "map.h"
#include "metrics.h"
#include "pools.h"
#include "quota.h"
#include "run.h"
#include "top.h"
#include "util.h"
#include "why.h"

static const struct command commands[] = {
	{ "pools", run_pools, 0, FLAG_POOL, "[POOL]", "a summary of each pool (the default)" },
	{ "clients", run_clients, 0, FLAG_POOL, "[POOL]", "each client and file, largest first" },
	{ "map", run_map, 0, FLAG_POOL, "[POOL]", "a picture of the clients, files and gaps" },
	{ "top", run_top, 0, FLAG_POOL, "[POOL]", "a live view of the pools, clients and files" },
	{ "events", run_events, 0, FLAG_POOL, "[POOL]",
	  "recent events, then new ones as they come" },
	{ "why", run_why, 1, FLAG_POOL, "[PID|NAME]", "why an allocation failed, and what to do" },
	{ "create", run_create, INT_MAX, FLAG_POOL, "SETTING...",
	  "make a pool: size=1G [layout=] [max=] [node=] [below=]" },
	{ "resize", run_resize, 2, FLAG_POOL, "POOL SIZE", "grow or shrink a pool, up to its max" },
	{ "destroy", run_destroy, 0, FLAG_POOL, "POOL",
	  "give an unused pool's memory back to the system" },
	{ "apply", run_apply, 1, FLAG_DRY_RUN, "[FILE]",
	  "make the pools, mounts and quotas of /etc/tdma.conf" },
	{ "quota", run_quota, 3, FLAG_POOL, "", "each user's usage and quota" },
	{ "quota", run_quota, 3, FLAG_POOL, "set USER SIZE",
	  "limit a user; SIZE is as in 512M, 2G or max" },
	{ "quota", run_quota, 3, FLAG_POOL, "clear USER", "put a user back on the default quota" },
	{ "quota", run_quota, 3, FLAG_POOL, "default SIZE",
	  "limit each user who has no quota of their own" },
	{ "quota", run_quota, 3, FLAG_POOL, "cgroup", "each cgroup's usage and quota" },
	{ "quota", run_quota, 3, FLAG_POOL, "cgroup DIR SIZE",
	  "limit a cgroup, over all pools together" },
	{ "quota", run_quota, 3, FLAG_POOL, "service SIZE",
	  "limit the systemd service that runs this" },
	{ "cdi", run_cdi, 1, FLAG_WATCH | FLAG_GROUPS, "[FILE]",
	  "describe the pools and mounts to container engines" },
	{ "metrics", run_metrics, 0, FLAG_POOL, "[POOL]", "metrics in Prometheus's text format" },
	{ "check", run_check, 0, FLAG_POOL, "[POOL]",
	  "diagnose this machine's set-up, and print fixes" },
	{ "run", run_program, INT_MAX, FLAG_POOL, "COMMAND...",
	  "run a program with its large allocations in a pool" },
	{ "help", run_help, 1, ANY_FLAG, "", "this text" },
};

int run_help(char **args)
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
	     "  -n, --dry-run          apply: show the changes, but make none\n"
	     "      --watch            cdi: keep the file true as pools and mounts change\n"
	     "      --groups           cdi: add the container to their groups (CDI 0.7)\n"
	     "  -i, --interval SECONDS top: the time between updates (default: 1)\n"
	     "      --color WHEN       auto (default), always or never\n"
	     "  -h, --help             this text\n"
	     "  -V, --version          the version\n"
	     "\nWithout CAP_SYS_ADMIN you see only your own clients, files and events.\n"
	     "See tdmactl(8).");
	return EXIT_SUCCESS;
}

const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	usage_error("'%s' is not a command; see 'tdmactl help'", printable(name).text);
}
