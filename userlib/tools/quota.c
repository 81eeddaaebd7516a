// SPDX-License-Identifier: MIT
/* tdmactl quota: list and set the quotas of users and of cgroups. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tdma/ioctl.h>

#include "cgroup.h"
#include "device.h"
#include "error.h"
#include "escape.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "parse.h"
#include "quota.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "user.h"

#define ROW	"%-6s %-12s %7s %9s %9s%s"
#define CGROUP_ROW	"%9s %9s  %s"

/* A NULL @uid sets the default quota. A NULL @bytes puts that user back on the default. */
static int change_quota(const uint64_t *uid, const uint64_t *bytes)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);

	if (!pools.count)
		fail("there is no pool to set a quota in; 'tdmactl create' makes one");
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

static int change_cgroup_quota(const char *directory, uint64_t bytes)
{
	int fd, err;

	if (options.pool != ALL_POOLS)
		usage_error("a cgroup's quota counts all pools together, so it takes no --pool");
	fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	err = fd < 0 ? -errno : set_cgroup_quota(fd, bytes);
	if (err)
		fail("cannot set the quota of '%s': %s", printable(directory).text,
		     cgroup_error(err));
	close(fd);
	return EXIT_SUCCESS;
}

static int compare_cgroups(const void *a, const void *b)
{
	const struct record *x = a, *y = b;

	return strcmp(x->cgroup ?: "", y->cgroup ?: "");
}

static struct records dump_cgroups(void)
{
	struct records cgroups = dump_every_pool(TDMA_CMD_GET_CGROUPS);

	if (cgroups.count)
		qsort(cgroups.at, cgroups.count, sizeof(*cgroups.at), compare_cgroups);
	return cgroups;
}

static void show_cgroups(const struct records *cgroups)
{
	print_in(BOLD, CGROUP_ROW, "HELD", "QUOTA", "CGROUP, in all pools");
	putchar('\n');
	for_each_record(cgroup, cgroups) {
		printf(CGROUP_ROW, human_size(get(cgroup, CHARGED_BYTES)).text,
		       human_quota(get(cgroup, QUOTA_BYTES)).text, "");
		show_cgroup(cgroup->cgroup, get(cgroup, CGROUP_ID));
		putchar('\n');
	}
}

static int list_cgroups(void)
{
	struct records cgroups = dump_cgroups();

	if (options.format == FORMAT_HUMAN)
		show_cgroups(&cgroups);
	else
		serialize_document(&cgroups, cgroup_fields);
	free(cgroups.at);
	return EXIT_SUCCESS;
}

static void show_cgroups_with_quotas(void)
{
	struct records cgroups = dump_cgroups();
	size_t kept = 0;

	for_each_record(cgroup, &cgroups)
		if (get(cgroup, QUOTA_BYTES) != TDMA_NO_QUOTA)
			cgroups.at[kept++] = *cgroup;
	cgroups.count = kept;
	if (kept) {
		putchar('\n');
		show_cgroups(&cgroups);
	}
	free(cgroups.at);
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
	show_cgroups_with_quotas();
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
	uint64_t bytes, uid;

	if (!args[0])
		return list_quotas();
	if (!strcmp(args[0], "set") && args[1] && args[2]) {
		accept_or_exit(parse_user(args[1], &uid) ?: parse_quota(args[2], &bytes));
		return change_quota(&uid, &bytes);
	}
	if (!strcmp(args[0], "clear") && args[1] && !args[2]) {
		accept_or_exit(parse_user(args[1], &uid));
		return change_quota(&uid, NULL);
	}
	if (!strcmp(args[0], "default") && args[1] && !args[2]) {
		accept_or_exit(parse_quota(args[1], &bytes));
		return change_quota(NULL, &bytes);
	}
	if (!strcmp(args[0], "cgroup") && !args[1])
		return list_cgroups();
	if (!strcmp(args[0], "cgroup") && args[1] && args[2]) {
		accept_or_exit(parse_quota(args[2], &bytes));
		return change_cgroup_quota(args[1], bytes);
	}
	if (!strcmp(args[0], "service") && args[1] && !args[2]) {
		char directory[2 * PATH_MAX];

		accept_or_exit(parse_quota(args[1], &bytes));
		find_own_service(directory);
		return change_cgroup_quota(directory, bytes);
	}
	usage_error("cannot parse 'quota %s ...'; use %s", printable(args[0]).text,
		    "set USER SIZE, clear USER, default SIZE, cgroup DIR SIZE or service SIZE");
}
