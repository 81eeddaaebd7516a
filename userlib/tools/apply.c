// SPDX-License-Identifier: MIT
/*
 * tdmactl apply: make the machine as its configuration file says. The whole file is read and
 * planned before the first change. A step that fails stops no other, but a signal stops all.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sys/file.h>
#include <sys/stat.h>

#include "apply.h"
#include "cgroup.h"
#include "device.h"
#include "error.h"
#include "finding.h"
#include "long_call.h"
#include "mounts.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "plan.h"

#define LOCK_FILE	"/run/tdmactl.lock"
#define NO_POOL		"the pool could not be made"

/* Two runs that planned at once would both mount, and the second would hide the first's files. */
static void wait_for_other_runs(void)
{
	int fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || flock(fd, LOCK_EX))
		fail("cannot lock " LOCK_FILE ": %s", strerror(errno));
}

/* These return NULL, or why they failed. */

static const char *cause_of(int err)
{
	return err ? strerror(-err) : NULL;
}

/* The rule comes first, so that the node is never open to more users than the entry says. */
static const char *create(const struct settings *want)
{
	struct outcome outcome;
	int err = set_udev_rule(setting(want, POOL), want);

	if (err)
		return cause_of(err);
	outcome = long_call(TDMA_CMD_CREATE_POOL, want);
	if (!outcome.err)
		wait_for_udev(setting(want, POOL));
	return outcome.cause;
}

static const char *set_owner(const char *path, const struct settings *want)
{
	if (chown(path, is_set(want, UID) ? setting(want, UID) : (uid_t)-1,
		  is_set(want, GID) ? setting(want, GID) : (gid_t)-1) ||
	    (is_set(want, MODE) && chmod(path, setting(want, MODE))))
		return strerror(errno);
	return NULL;
}

static const char *set_device_owner(uint64_t pool, const struct settings *want)
{
	int err;

	if (!pool_exists(pool))
		return NO_POOL;
	err = set_udev_rule(pool, want);
	if (err)
		return cause_of(err);
	wait_for_udev(pool);
	return set_owner(device_path(pool).text, want);
}

/* Symbolic links can make two entries name one directory, so look again. */
static const char *mount_if_free(const struct entry *entry)
{
	struct mount_table table = read_mount_table(OWN_MOUNTS);
	const char *why;
	enum site site = inspect_site(&table, entry->path, &(struct settings){}, &why);

	free_mount_table(&table);
	if (site != SITE_FREE)
		return site == SITE_TDMAFS ? "tdmafs is mounted there already" : why;
	if (!pool_exists(setting(&entry->settings, POOL)))
		return NO_POOL;
	return cause_of(mount_tdmafs(entry->path, &entry->settings));
}

static const char *remount(const struct entry *entry)
{
	int err = remount_tdmafs(entry->path, &entry->settings);

	return err == -EINVAL ? "more than that is in use" : cause_of(err);
}

static const char *set_quota_at(const char *cgroup, uint64_t bytes)
{
	int fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err;

	if (fd < 0)
		return cgroup_error(-errno);
	err = set_cgroup_quota(fd, bytes);
	close(fd);
	return err ? cgroup_error(err) : NULL;
}

static const char *apply_quota(const struct entry *entry, uint64_t pool)
{
	const uint64_t *bytes = &setting(&entry->settings, SIZE);

	if (entry->kind == ENTRY_CGROUP_QUOTA)
		return set_quota_at(entry->path, *bytes);
	if (!pool_exists(pool))
		return NO_POOL;
	if (entry->kind == ENTRY_DEFAULT_QUOTA)
		return cause_of(set_default_quota(pool, *bytes));
	return cause_of(set_quota(pool, setting(&entry->settings, UID), bytes));
}

static const char *take(const struct step *step)
{
	const struct entry *entry = step->entry;

	switch (step->kind) {
	case STEP_CREATE_CONTIGUOUS:
	case STEP_CREATE_SCATTERED:
		return create(&entry->settings);
	case STEP_SHRINK:
	case STEP_GROW:
		return long_call(TDMA_CMD_RESIZE_POOL, &entry->settings).cause;
	case STEP_MOUNT:
		return mount_if_free(entry);
	case STEP_REMOUNT:
		return remount(entry);
	case STEP_OWNER:
		return entry->path ? set_owner(entry->path, &entry->settings) :
				     set_device_owner(step->pool, &entry->settings);
	default:
		return apply_quota(entry, step->pool);
	}
}

static void take_and_report(const struct step *step)
{
	struct strbuf list_holders = strfmt("sudo tdmactl clients %" PRIu64, step->pool);
	unsigned int line = step->entry->line;
	const char *cause;

	if (step->kind == STEP_CONFLICT) {
		report_check(VERDICT_PROBLEM, step->topic, step->fix, "line %u: %s", line,
			     step->text);
		return;
	}
	cause = options.dry_run ? NULL : take(step);
	if (cause)
		report_check(VERDICT_PROBLEM, step->topic,
			     step->kind == STEP_SHRINK ? list_holders.text : NULL,
			     "line %u: cannot %s: %s", line, step->text, cause);
	else
		report_check(options.dry_run ? VERDICT_PLANNED : VERDICT_DONE, step->topic, NULL,
			     "line %u: %s", line, step->text);
}

static void report_blind_spots(void)
{
	if (!module_is_loaded())
		report_check(VERDICT_WARNING, "module", "sudo modprobe tdma",
			     "not loaded, so this is the plan for a machine with no pool");
	else if (!sees_every_user())
		report_check(VERDICT_WARNING, "quota", NULL,
			     "only root can compare the quotas of cgroups and of other users");
}

int run_apply(char **args)
{
	struct plan plan;
	bool differs = false;
	char *mistake;

	if (!options.dry_run && module_is_loaded() && sees_every_user())
		wait_for_other_runs();
	mistake = make_plan(&plan, args[0] ?: DEFAULT_CONFIG);
	if (mistake)
		usage_error("%s", mistake);
	if (!options.dry_run && !sees_every_user())
		fail("only the host's root can apply it; --dry-run shows what would change");

	/* Others must be able to reach a mount, and to read a rule. */
	umask(022);
	report_blind_spots();
	for_each_step(step, &plan) {
		if (step->kind == STEP_EXTRA)
			report_check(VERDICT_WARNING, step->topic, step->fix, "%s", step->text);
		else
			take_and_report(step);
		differs |= step->kind != STEP_EXTRA;
		flush_output();
		if (was_interrupted())
			break;
	}
	if (!differs)
		report_check(VERDICT_OK, "config", NULL, "nothing to change");
	end_report();
	free_plan(&plan);
	die_if_interrupted();
	return found_problem() ? EXIT_FAILURE : EXIT_SUCCESS;
}
