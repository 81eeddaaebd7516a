// SPDX-License-Identifier: MIT
/*
 * A pool's device. udev sets a node's owner anew at each event, which any "udevadm trigger"
 * causes. So an owner from the configuration file lasts only if it is also a rule.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sys/stat.h>

#include "device.h"
#include "file.h"
#include "util.h"

#define UDEV_RULES	"/run/udev/rules.d"

struct strbuf device_path(uint64_t pool)
{
	return strfmt("/dev/tdma%" PRIu64, pool);
}

static struct strbuf sysfs_path(uint64_t pool, const char *file)
{
	return strfmt(SYSFS_POOLS "/tdma%" PRIu64 "/%s", pool, file);
}

bool pool_exists(uint64_t pool)
{
	return !access(sysfs_path(pool, "").text, F_OK);
}

static bool udev_runs(void)
{
	return !access("/run/udev/control", F_OK);
}

/* udevadm prints its own errors, and the pool works without it. */
static void run_udevadm(const char *arguments)
{
	if (system(strfmt("PATH=/usr/bin:/bin:/sbin timeout 10 udevadm %s", arguments).text))
		fprintf(stderr, "tdmactl: 'udevadm %s' failed\n", arguments);
}

static struct strbuf rule_path(uint64_t pool)
{
	return strfmt(UDEV_RULES "/90-tdma%" PRIu64 ".rules", pool);
}

static struct strbuf rule_text(uint64_t pool, const struct settings *settings)
{
	struct strbuf rule = strfmt("SUBSYSTEM==\"tdma\", KERNEL==\"tdma%" PRIu64 "\"", pool);

	if (!(settings->given & OWNER_SETTINGS))
		return (struct strbuf){};
	if (is_set(settings, UID))
		rule = strfmt("%s, OWNER=\"%" PRIu64 "\"", rule.text, setting(settings, UID));
	if (is_set(settings, GID))
		rule = strfmt("%s, GROUP=\"%" PRIu64 "\"", rule.text, setting(settings, GID));
	if (is_set(settings, MODE))
		rule = strfmt("%s, MODE=\"%04" PRIo64 "\"", rule.text, setting(settings, MODE));
	return rule;
}

bool has_udev_rule(uint64_t pool, const struct settings *settings)
{
	return !udev_runs() ||
	       !strcmp(read_text(rule_path(pool).text).text, rule_text(pool, settings).text);
}

static int write_line(const char *path, int flags, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0644);
	int err;

	if (fd < 0)
		return -errno;
	err = dprintf(fd, "%s\n", text) < 0 ? -errno : 0;
	close(fd);
	return err;
}

int set_udev_rule(uint64_t pool, const struct settings *settings)
{
	int err;

	if (has_udev_rule(pool, settings))
		return 0;
	if (!(settings->given & OWNER_SETTINGS))
		err = unlink(rule_path(pool).text) ? -errno : 0;
	else if (mkdir(UDEV_RULES, 0755) && errno != EEXIST)
		err = -errno;
	else
		err = write_line(rule_path(pool).text, O_CREAT | O_TRUNC,
				 rule_text(pool, settings).text);
	if (!err)
		run_udevadm("control --reload");
	return err;
}

/* "udevadm settle" would wait for every other device too. */
void wait_for_udev(uint64_t pool)
{
	if (udev_runs())
		run_udevadm(strfmt("trigger --settle " SYSFS_POOLS "/tdma%" PRIu64, pool).text);
}

int set_default_quota(uint64_t pool, uint64_t bytes)
{
	return write_line(sysfs_path(pool, "quota_bytes").text, 0, strfmt("%" PRIu64, bytes).text);
}
