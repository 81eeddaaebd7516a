// SPDX-License-Identifier: MIT
/* tdmactl quota: list and set the users' quotas. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tdma/ioctl.h>
#include <tdma/size.h>

#include "error.h"
#include "escape.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "quota.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "user.h"
#include "util.h"

#define ROW	"%-6s %-12s %7s %9s %9s%s"

/* Accepts the same text as quota_bytes in sysfs. */
static uint64_t parse_quota(const char *text)
{
	__u64 bytes = 0;
	int err = tdma_parse_size(text, &bytes);

	if (!strcmp(text, "max") || !strcmp(text, "max\n"))
		return TDMA_NO_QUOTA;
	if (err == -ERANGE)
		usage_error("'%s' is too large; for no limit, use max", printable(text).text);
	if (err)
		usage_error("'%s' is not a size; " TDMA_SIZE_HINT ", or max", printable(text).text);
	return bytes;
}

static uint32_t parse_user(const char *text)
{
	const struct passwd *user = getpwnam(text);
	uint32_t uid;

	if (user)
		return user->pw_uid;
	if (parse_u32(text, &uid) || uid == UINT32_MAX)
		usage_error("'%s' is not a user; give a login name or a uid", printable(text).text);
	return uid;
}

static int set_default_quota(uint64_t pool, uint64_t bytes)
{
	int fd = open(strfmt(SYSFS_POOLS "/tdma%" PRIu64 "/quota_bytes", pool).text, O_WRONLY);
	int err;

	if (fd < 0)
		return -errno;
	err = dprintf(fd, "%" PRIu64 "\n", bytes) < 0 ? -errno : 0;
	close(fd);
	return err;
}

/* A NULL @uid sets the default quota. A NULL @bytes puts that user back on the default. */
static int change_quota(const uint32_t *uid, const uint64_t *bytes)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);

	for_each_record(pool, &pools) {
		uint64_t id = get(pool, POOL);
		int err = uid ? set_quota(id, *uid, bytes) : set_default_quota(id, *bytes);

		if (err)
			fail("cannot set a quota of tdma%" PRIu64 ": %s%s", id, strerror(-err),
			     err == -EPERM || err == -EACCES ? "; only the host's root can" : "");
	}
	free(pools.at);
	return EXIT_SUCCESS;
}

/* A record with no uid stands for the pool's default. */
static void show_quota(const struct record *user)
{
	struct strbuf pool = strfmt("tdma%" PRIu64, get(user, POOL));
	struct strbuf quota = human_quota(get(user, QUOTA_BYTES));

	if (!has(user, UID))
		printf(ROW "\n", pool.text, "(default)", "", "", quota.text, "");
	else
		printf(ROW "\n", pool.text, printable(user_name(get(user, UID))).text,
		       strfmt("%" PRIu64, get(user, CLIENTS)).text,
		       human_size(get(user, CHARGED_BYTES)).text, quota.text,
		       has(user, OWN_QUOTA) ? "" : " (default)");
}

static void show_quotas(const struct records *users)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);

	print_in(BOLD, ROW, "POOL", "USER", "CLIENTS", "HELD", "QUOTA", "");
	putchar('\n');
	for_each_record(pool, &pools) {
		show_quota(pool);
		for_each_record(user, users)
			if (get(user, POOL) == get(pool, POOL))
				show_quota(user);
	}
	free(pools.at);
}

static int list_quotas(void)
{
	struct records users = dump(TDMA_CMD_GET_USERS);

	if (options.format == FORMAT_HUMAN)
		show_quotas(&users);
	else
		serialize_document(&users, user_fields);
	free(users.at);
	return EXIT_SUCCESS;
}

int run_quota(char **args)
{
	uint64_t bytes;
	uint32_t uid;

	if (!args[0])
		return list_quotas();
	if (!strcmp(args[0], "set") && args[1] && args[2]) {
		uid = parse_user(args[1]);
		bytes = parse_quota(args[2]);
		return change_quota(&uid, &bytes);
	}
	if (!strcmp(args[0], "clear") && args[1] && !args[2]) {
		uid = parse_user(args[1]);
		return change_quota(&uid, NULL);
	}
	if (!strcmp(args[0], "default") && args[1] && !args[2]) {
		bytes = parse_quota(args[1]);
		return change_quota(NULL, &bytes);
	}
	usage_error("cannot parse 'quota %s ...'; use set USER SIZE, clear USER or default SIZE",
		    printable(args[0]).text);
}
