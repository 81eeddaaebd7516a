// SPDX-License-Identifier: MIT
/*
 * Comparing the machine with a configuration. Each difference becomes a step. Only what an
 * entry names is compared, except that a pool with no layout= has to be contiguous.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <tdma/ioctl.h>

#include "device.h"
#include "error.h"
#include "escape.h"
#include "mounts.h"
#include "netlink.h"
#include "options.h"
#include "parse.h"
#include "plan.h"
#include "user.h"

#define SYSFS_NODES	"/sys/devices/system/node"

/* What the machine had when the planning began. */
struct planner {
	struct plan *plan;
	bool loaded;
	bool sees_quotas;
	struct records pools, users, cgroups;
	struct mount_table mounts;
};

__attribute__((format(printf, 5, 6)))
static struct step *add_step(struct plan *plan, enum step_kind kind, const struct entry *entry,
			     uint64_t pool, const char *format, ...)
{
	struct step *step;
	va_list args;

	plan->steps = alloc_or_fail(reallocarray(plan->steps, plan->count + 1, sizeof(*step)));
	step = &plan->steps[plan->count++];
	*step = (struct step){ .kind = kind, .entry = entry, .pool = pool, .topic = "pool" };
	if (entry && entry->kind != ENTRY_POOL)
		step->topic = entry->kind == ENTRY_MOUNT ? "mount" : "quota";
	va_start(args, format);
	if (vasprintf(&step->text, format, args) < 0)
		fail("out of memory");
	va_end(args);
	return step;
}

__attribute__((format(printf, 2, 3)))
static void set_fix(struct step *step, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (vasprintf(&step->fix, format, args) < 0)
		fail("out of memory");
	va_end(args);
}

/* The command that applies the same file again. */
static struct strbuf again(const struct plan *plan)
{
	if (!strcmp(plan->path, DEFAULT_CONFIG))
		return strfmt("sudo tdmactl apply");
	return strfmt("sudo tdmactl apply %s", shell_word_or(plan->path, "FILE"));
}

static const struct record *find_pool(const struct planner *planner, uint64_t id)
{
	for_each_record(pool, &planner->pools)
		if (get(pool, POOL) == id)
			return pool;
	return NULL;
}

/* @like, for the pool @id. */
static const struct entry *find_for_pool(const struct config *config, struct entry like,
					 uint64_t id)
{
	like.settings.given |= ONLY(POOL);
	setting(&like.settings, POOL) = id;
	return find_entry(config, &like);
}

static bool names_pool(const struct config *config, uint64_t id)
{
	return find_for_pool(config, (struct entry){ .kind = ENTRY_POOL }, id);
}

static bool will_exist(const struct planner *planner, uint64_t id)
{
	return find_pool(planner, id) || names_pool(&planner->plan->config, id);
}

static bool has_owner(const char *path, const struct settings *want)
{
	struct stat now;

	return !(want->given & OWNER_SETTINGS) ||
	       (!stat(path, &now) && (!is_set(want, UID) || now.st_uid == setting(want, UID)) &&
		(!is_set(want, GID) || now.st_gid == setting(want, GID)) &&
		(!is_set(want, MODE) || (now.st_mode & ALLPERMS) == setting(want, MODE)));
}

static void add_owner_step(struct plan *plan, const struct entry *entry, const char *path)
{
	const struct settings *want = &entry->settings;

	add_step(plan, STEP_OWNER, entry, setting(want, POOL), "give %s%s%s%s",
		 printable(path).text,
		 is_set(want, UID) ? strfmt(" uid=%" PRIu64, setting(want, UID)).text : "",
		 is_set(want, GID) ? strfmt(" gid=%" PRIu64, setting(want, GID)).text : "",
		 is_set(want, MODE) ? strfmt(" mode=%04" PRIo64, setting(want, MODE)).text : "");
}

/* How @pool differs from @want in a way that no resize mends; empty if it does not. */
static struct strbuf fixed_difference(const struct record *pool, const struct settings *want)
{
	struct strbuf max = human_size(get(pool, MAX_BYTES));

	if (get(pool, LAYOUT) != setting(want, LAYOUT))
		return strfmt("is %s, not %s", layout_name(get(pool, LAYOUT)),
			      layout_name(setting(want, LAYOUT)));
	if (is_set(want, NODE) && get(pool, NODE) != setting(want, NODE))
		return strfmt("is on node %" PRIu64 ", not %" PRIu64, get(pool, NODE),
			      setting(want, NODE));
	if (is_set(want, BELOW) && (!has(pool, BELOW) || get(pool, BELOW) > setting(want, BELOW)))
		return strfmt("was not made to lie below %#" PRIx64, setting(want, BELOW));
	if (is_set(want, MAX) && get(pool, MAX_BYTES) != setting(want, MAX))
		return strfmt("has a max of %s, not %s", max.text,
			      human_size(setting(want, MAX)).text);
	if (setting(want, SIZE) > get(pool, MAX_BYTES))
		return strfmt("has a max of %s, so it cannot grow to %s", max.text,
			      human_size(setting(want, SIZE)).text);
	if (has(pool, SET_ASIDE) && get(pool, SIZE_BYTES) != setting(want, SIZE))
		return strfmt("was made with base=, so its size stays %s", max.text);
	return (struct strbuf){};
}

static void plan_creation(struct plan *plan, const struct entry *entry)
{
	const struct settings *want = &entry->settings;
	struct strbuf max = human_size(setting(want, MAX));
	bool scattered = setting(want, LAYOUT) == TDMA_LAYOUT_SCATTERED;

	add_step(plan, scattered ? STEP_CREATE_SCATTERED : STEP_CREATE_CONTIGUOUS, entry,
		 setting(want, POOL), "create tdma%" PRIu64 ": %s, %s%s%s%s", setting(want, POOL),
		 layout_name(setting(want, LAYOUT)), human_size(setting(want, SIZE)).text,
		 is_set(want, MAX) ? strfmt(", max %s", max.text).text : "",
		 is_set(want, NODE) ? strfmt(", node %" PRIu64, setting(want, NODE)).text : "",
		 is_set(want, BELOW) ? strfmt(", below %#" PRIx64, setting(want, BELOW)).text : "");
	if (want->given & OWNER_SETTINGS)
		add_owner_step(plan, entry, device_path(setting(want, POOL)).text);
}

static void plan_pool(struct plan *plan, const struct entry *entry, const struct record *pool)
{
	const struct settings *want = &entry->settings;
	uint64_t id = get(pool, POOL), from = get(pool, SIZE_BYTES), to = setting(want, SIZE);
	struct strbuf difference = fixed_difference(pool, want);

	if (difference.text[0])
		set_fix(add_step(plan, STEP_CONFLICT, entry, id, "tdma%" PRIu64 " %s", id,
				 difference.text),
			"sudo tdmactl destroy %" PRIu64 " && %s  # once nothing uses it", id,
			again(plan).text);
	else if (from != to)
		add_step(plan, to < from ? STEP_SHRINK : STEP_GROW, entry, id,
			 "resize tdma%" PRIu64 " from %s to %s", id, human_size(from).text,
			 human_size(to).text);
	if (want->given & OWNER_SETTINGS &&
	    (!has_owner(device_path(id).text, want) || !has_udev_rule(id, want)))
		add_owner_step(plan, entry, device_path(id).text);
}

static bool differs(const struct settings *now, const struct settings *want, enum setting which)
{
	return (want->given & 1U << which) && now->value[which] != want->value[which];
}

static void plan_mount(struct planner *planner, const struct entry *entry)
{
	const struct settings *want = &entry->settings;
	struct strbuf path = printable(entry->path);
	uint64_t id = setting(want, POOL);
	struct plan *plan = planner->plan;
	struct settings now = {};
	const char *why;
	enum site site = inspect_site(&planner->mounts, entry->path, &now, &why);

	if (site == SITE_FREE) {
		add_step(plan, STEP_MOUNT, entry, id, "mount tdma%" PRIu64 " on %s", id, path.text);
	} else if (site == SITE_TAKEN) {
		add_step(plan, STEP_CONFLICT, entry, id, "cannot mount on %s: %s", path.text, why);
	} else if (setting(&now, POOL) != id) {
		set_fix(add_step(plan, STEP_CONFLICT, entry, id,
				 "%s is a mount of tdma%" PRIu64 ", not tdma%" PRIu64, path.text,
				 setting(&now, POOL), id),
			"sudo umount %s && %s  # which deletes its files",
			shell_word_or(entry->path, "DIRECTORY"), again(plan).text);
	} else {
		if (differs(&now, want, SETTING_SIZE) || differs(&now, want, SETTING_NR_INODES))
			add_step(plan, STEP_REMOUNT, entry, id, "set the limits of %s", path.text);
		if (!has_owner(entry->path, want))
			add_owner_step(plan, entry, entry->path);
	}
}

static bool has_quota(const struct planner *planner, const struct entry *entry, uint64_t id)
{
	const struct settings *want = &entry->settings;
	const struct record *pool = find_pool(planner, id);

	if (!pool)
		return false;
	if (entry->kind == ENTRY_DEFAULT_QUOTA)
		return get(pool, QUOTA_BYTES) == setting(want, SIZE);
	for_each_record(user, &planner->users)
		if (get(user, POOL) == id && get(user, UID) == setting(want, UID))
			return has(user, OWN_QUOTA) &&
			       get(user, QUOTA_BYTES) == setting(want, SIZE);
	return !planner->sees_quotas;
}

/* An entry with no pool= is for each pool that has no such entry of its own. */
static void plan_pool_quota(struct planner *planner, const struct entry *entry)
{
	const struct settings *want = &entry->settings;
	struct strbuf whose = strfmt("the default quota");

	if (entry->kind == ENTRY_USER_QUOTA)
		whose = strfmt("the quota of %s", printable(user_name(setting(want, UID))).text);
	for (uint64_t id = 0; id < MAX_POOLS; id++) {
		const struct entry *own = find_for_pool(&planner->plan->config, *entry, id);
		bool applies = own ? own == entry : !is_set(want, POOL) && will_exist(planner, id);

		if (applies && !has_quota(planner, entry, id))
			add_step(planner->plan, STEP_QUOTA, entry, id,
				 "set %s in tdma%" PRIu64 " to %s", whose.text, id,
				 human_quota(setting(want, SIZE)).text);
	}
}

static uint64_t cgroup_quota(const struct planner *planner, uint64_t id)
{
	for_each_record(cgroup, &planner->cgroups)
		if (get(cgroup, CGROUP_ID) == id)
			return get(cgroup, QUOTA_BYTES);
	return TDMA_NO_QUOTA;
}

static void plan_cgroup_quota(struct planner *planner, const struct entry *entry)
{
	uint64_t bytes = setting(&entry->settings, SIZE);
	struct strbuf path = printable(entry->path);
	struct stat cgroup;

	if (stat(entry->path, &cgroup))
		add_step(planner->plan, STEP_CONFLICT, entry, ALL_POOLS,
			 "cannot find the cgroup %s: %s", path.text, strerror(errno));
	else if (!planner->loaded ||
		 (planner->sees_quotas && cgroup_quota(planner, cgroup.st_ino) != bytes))
		add_step(planner->plan, STEP_QUOTA, entry, ALL_POOLS, "set the quota of %s to %s",
			 path.text, human_quota(bytes).text);
}

static bool names_filesystem(const struct config *config, const char *path)
{
	struct stat mount, named;

	if (stat(path, &mount))
		return true;
	for_each_entry(entry, config)
		if (entry->kind == ENTRY_MOUNT && !stat(entry->path, &named) &&
		    named.st_dev == mount.st_dev)
			return true;
	return false;
}

static void list_extras(struct planner *planner)
{
	struct plan *plan = planner->plan;
	struct step *step;

	for_each_record(pool, &planner->pools) {
		uint64_t id = get(pool, POOL);

		if (!names_pool(&plan->config, id))
			set_fix(add_step(plan, STEP_EXTRA, NULL, id,
					 "no line names tdma%" PRIu64 ", so it stays as it is", id),
				"sudo tdmactl destroy %" PRIu64 "  # or add a line", id);
	}
	for (size_t i = 0; i < planner->mounts.count; i++) {
		const struct mount_entry *mount = &planner->mounts.at[i];

		if (mount->pool == NOT_TDMAFS || names_filesystem(&plan->config, mount->path))
			continue;
		step = add_step(plan, STEP_EXTRA, NULL, mount->pool,
				"no line names %s, so it stays mounted",
				printable(mount->path).text);
		step->topic = "mount";
		set_fix(step, "sudo umount %s  # which deletes its files; or add a line",
			shell_word_or(mount->path, "DIRECTORY"));
	}
}

static bool is_other_than_cgroup(const char *path)
{
	struct statfs filesystem;
	struct stat info;

	return !stat(path, &info) && !statfs(path, &filesystem) &&
	       (!S_ISDIR(info.st_mode) || filesystem.f_type != CGROUP2_SUPER_MAGIC);
}

/* The mistakes that only the machine can show. Without the module, it may be another's file. */
static const char *check_entry(const struct planner *planner, const struct entry *entry)
{
	const struct settings *want = &entry->settings;

	if (!planner->loaded)
		return NULL;
	if (is_set(want, POOL) && !will_exist(planner, setting(want, POOL)))
		return refusal("there is no pool tdma%" PRIu64 ", and no line makes it",
			       setting(want, POOL));
	if (is_set(want, NODE) && !access(SYSFS_NODES, F_OK) &&
	    access(strfmt(SYSFS_NODES "/node%" PRIu64, setting(want, NODE)).text, F_OK))
		return refusal("this machine has no NUMA node %" PRIu64, setting(want, NODE));
	if (entry->kind == ENTRY_CGROUP_QUOTA && is_other_than_cgroup(entry->path))
		return refusal("'%s' is not a cgroup; name a directory of cgroup v2",
			       printable(entry->path).text);
	return NULL;
}

static void plan_entry(struct planner *planner, const struct entry *entry)
{
	const struct record *pool = find_pool(planner, setting(&entry->settings, POOL));

	if (entry->kind == ENTRY_POOL && pool)
		plan_pool(planner->plan, entry, pool);
	else if (entry->kind == ENTRY_POOL)
		plan_creation(planner->plan, entry);
	else if (entry->kind == ENTRY_MOUNT)
		plan_mount(planner, entry);
	else if (entry->kind == ENTRY_CGROUP_QUOTA)
		plan_cgroup_quota(planner, entry);
	else
		plan_pool_quota(planner, entry);
}

static int compare_steps(const void *a, const void *b)
{
	const struct step *x = a, *y = b;

	if (x->kind != y->kind)
		return x->kind < y->kind ? -1 : 1;
	if (x->entry != y->entry)
		return x->entry->line < y->entry->line ? -1 : 1;
	return x->pool != y->pool ? (x->pool < y->pool ? -1 : 1) : strcmp(x->text, y->text);
}

static const char *compare(struct plan *plan)
{
	struct planner planner = { .plan = plan, .loaded = module_is_loaded() };
	const char *refused = NULL;

	planner.mounts = read_mount_table(OWN_MOUNTS);
	if (planner.loaded) {
		planner.sees_quotas = sees_every_user();
		planner.pools = dump_every_pool(TDMA_CMD_GET_POOLS);
		planner.users = dump_every_pool(TDMA_CMD_GET_USERS);
		planner.cgroups = dump_every_pool(TDMA_CMD_GET_CGROUPS);
	}
	for_each_entry(entry, &plan->config) {
		refused = check_entry(&planner, entry);
		if (refused) {
			plan->config.bad_line = entry->line;
			break;
		}
		plan_entry(&planner, entry);
	}
	list_extras(&planner);
	if (plan->count)
		qsort(plan->steps, plan->count, sizeof(*plan->steps), compare_steps);
	free_mount_table(&planner.mounts);
	free(planner.pools.at);
	free(planner.users.at);
	free(planner.cgroups.at);
	return refused;
}

char *make_plan(struct plan *plan, const char *path)
{
	const char *refused;
	char *message;

	*plan = (struct plan){ .path = path };
	refused = read_config(&plan->config, path) ?: compare(plan);
	if (!refused)
		return NULL;
	if (asprintf(&message, "%s%s: %s", printable(path).text,
		     plan->config.bad_line ? strfmt(":%u", plan->config.bad_line).text : "",
		     refused) < 0)
		fail("out of memory");
	return message;
}

void free_plan(struct plan *plan)
{
	for_each_step(step, plan) {
		free(step->text);
		free(step->fix);
	}
	free(plan->steps);
	free_config(&plan->config);
}
