// SPDX-License-Identifier: MIT
/* tdmactl create, resize and destroy. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmdline.h"
#include "device.h"
#include "error.h"
#include "escape.h"
#include "long_call.h"
#include "manage.h"
#include "obstacles.h"
#include "options.h"
#include "output.h"
#include "parse.h"
#include "settings.h"

static struct settings named_pool(void)
{
	if (options.pool == ALL_POOLS)
		return (struct settings){};
	return (struct settings){ .given = ONLY(POOL), .value[SETTING_POOL] = options.pool };
}

/* Say why, how far it got and who is in the way, all on standard error. */
static int report_failure(const char *verb, enum tdma_cmd command, const struct outcome *outcome)
{
	const struct record *pool = &outcome->pool;

	fprintf(stderr, "tdmactl: cannot %s %s: %s", verb,
		options.pool == ALL_POOLS ? "the pool" : strfmt("tdma%" PRId64, options.pool).text,
		outcome->cause);
	if (command == TDMA_CMD_RESIZE_POOL && has(pool, SIZE_BYTES))
		fprintf(stderr, "; its size is now %s", human_size(get(pool, SIZE_BYTES)).text);
	fputc('\n', stderr);
	die_if_interrupted();
	if (outcome->err == -EBUSY && options.pool != ALL_POOLS) {
		print_to_stderr();
		show_obstacles(command == TDMA_CMD_DESTROY_POOL);
	}
	return EXIT_FAILURE;
}

int run_create(char **args)
{
	struct settings settings = named_pool();
	struct outcome outcome;
	uint64_t id;

	for (; *args; args++) {
		char *value = *args, *name = strsep(&value, "=");

		if (!value)
			usage_error("'%s' is not NAME=VALUE, as in size=1G", printable(name).text);
		accept_or_exit(add_setting(&settings, POOL_SETTINGS, name, value));
	}
	accept_or_exit(check_pool_settings(&settings));
	outcome = long_call(TDMA_CMD_CREATE_POOL, &settings);
	if (outcome.err)
		return report_failure("create", TDMA_CMD_CREATE_POOL, &outcome);

	id = get(&outcome.pool, POOL);
	wait_for_udev(id);
	if (options.format == FORMAT_JSON)
		printf("{\"pool\":%" PRIu64 ",\"device\":\"%s\"}\n", id, device_path(id).text);
	else
		puts(device_path(id).text);
	die_if_interrupted();
	return EXIT_SUCCESS;
}

int run_resize(char **args)
{
	struct settings settings;
	struct outcome outcome;

	if (args[0] && args[1])
		set_pool(*args++);
	if (!args[0] || options.pool == ALL_POOLS)
		usage_error("resize needs a pool and a size, as in 'resize 0 2G'");
	settings = named_pool();
	accept_or_exit(add_setting(&settings, ONLY(SIZE), "size", args[0]) ?:
		       check_pool_size("size", setting(&settings, SIZE)));
	outcome = long_call(TDMA_CMD_RESIZE_POOL, &settings);
	if (outcome.err)
		return report_failure("resize", TDMA_CMD_RESIZE_POOL, &outcome);
	die_if_interrupted();
	return EXIT_SUCCESS;
}

int run_destroy(char **args)
{
	struct settings settings = named_pool();
	struct outcome outcome;
	int err;

	if (options.pool == ALL_POOLS)
		usage_error("destroy needs a pool, as in 'destroy 1'");
	outcome = long_call(TDMA_CMD_DESTROY_POOL, &settings);
	if (outcome.err)
		return report_failure("destroy", TDMA_CMD_DESTROY_POOL, &outcome);

	/* The next pool with this number may be someone else's. */
	err = set_udev_rule(options.pool, &settings);
	if (err)
		fail("destroyed it, but cannot remove its udev rule: %s", strerror(-err));
	die_if_interrupted();
	return EXIT_SUCCESS;
}
