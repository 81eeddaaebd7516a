// SPDX-License-Identifier: MIT
/* tdmactl check: can the caller open a pool, and can the members of its group? */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "check_device.h"
#include "device.h"
#include "escape.h"
#include "file.h"
#include "finding.h"
#include "mount_table.h"
#include "parse.h"
#include "text.h"
#include "user.h"
#include "util.h"

#define GROUP_RW	(S_IRGRP | S_IWGRP)
#define OTHERS_RW	(S_IROTH | S_IWOTH)

static bool only_for_root(const struct stat *node)
{
	return !node->st_uid && (node->st_mode & OTHERS_RW) != OTHERS_RW &&
	       (!node->st_gid || (node->st_mode & GROUP_RW) != GROUP_RW);
}

static void report_only_for_root(enum verdict verdict, const char *path)
{
	struct strbuf fix;

	fix = strfmt("sudo groupadd -rf tdma && sudo chgrp tdma %s && sudo chmod 660 %s",
		     path, path);
	report_check(verdict, "device", fix.text,
		     "only root can open %s; udev should give it to the group tdma (60-tdma.rules)",
		     path);
}

static bool is_listed_in(const struct group *group)
{
	for (char **member = group->gr_mem; *member; member++)
		if (!strcmp(*member, user_name(geteuid())))
			return true;
	return false;
}

static void explain_denial(const char *path, const struct stat *node)
{
	const struct group *group = getgrgid(node->st_gid);
	struct strbuf name = group ? printable(group->gr_name) : strfmt("%u", node->st_gid);
	const char *word = shell_word_or(name.text, "GROUP");
	struct statvfs mount;

	if (!statvfs(path, &mount) && mount.f_flag & ST_NODEV)
		report_check(VERDICT_PROBLEM, "device",
			     strfmt("sudo mount -o remount,dev $(findmnt -no TARGET -T %s)",
				    path).text,
			     "%s is on a nodev mount", path);
	else if (only_for_root(node))
		report_only_for_root(VERDICT_PROBLEM, path);
	else if (group_member(node->st_gid) || getegid() == node->st_gid)
		report_check(VERDICT_PROBLEM, "device", strfmt("sudo chmod 660 %s", path).text,
			     "you cannot open %s, though you are in its group, %s", path,
			     name.text);
	else if (group && is_listed_in(group))
		report_check(VERDICT_PROBLEM, "device",
			     strfmt("newgrp %s  # or log in again", word).text,
			     "you joined the group %s after this session began", name.text);
	else
		report_check(VERDICT_PROBLEM, "device",
			     strfmt("sudo usermod -aG %s %s  # and log in again", word,
				    shell_word_or(user_name(geteuid()), "\"$USER\"")).text,
			     "%s is for the group %s, which you are not in", path, name.text);
}

static void try_opening(const char *path, const struct stat *node)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0 && errno == EACCES)
		explain_denial(path, node);
	else if (fd < 0 && errno == EPERM)
		report_check(VERDICT_PROBLEM, "device",
			     strfmt("docker run --device %s ...  # or in a unit, DeviceAllow=%s",
				    path, path).text,
			     "cannot open %s: the device cgroup denies it", path);
	else if (fd < 0)
		report_check(VERDICT_PROBLEM, "device", NULL, "cannot open %s: %m", path);
	else if (!geteuid() && only_for_root(node))
		report_only_for_root(VERDICT_WARNING, path);
	else
		report_check(VERDICT_OK, "device", NULL, "you can open %s", path);
	if (fd >= 0)
		close(fd);
}

static struct strbuf number_file(uint64_t pool)
{
	return strfmt(SYSFS_POOLS "/tdma%" PRIu64 "/dev", pool);
}

static bool has_number(const struct stat *node, const char *number)
{
	return S_ISCHR(node->st_mode) &&
	       !strcmp(number, strfmt("%u:%u", major(node->st_rdev), minor(node->st_rdev)).text);
}

/* Compares device numbers with sysfs. Without sysfs, as in some containers, any number passes. */
static bool is_node_of(const struct stat *node, uint64_t pool)
{
	struct strbuf wanted = read_text(number_file(pool).text);

	return wanted.text[0] ? has_number(node, wanted.text) : S_ISCHR(node->st_mode);
}

/* A host's /dev is the kernel's devtmpfs, which gets a node for every pool. */
bool has_own_dev(void)
{
	struct mount_table table = read_mount_table(OWN_MOUNTS);
	const struct mount_entry *dev = find_mount(&table, "/dev");
	bool own = !dev || strcmp(dev->type, "devtmpfs") != 0;

	free_mount_table(&table);
	return own;
}

/* A container may have the pool under another name, as with --device /dev/tdma1:/dev/tdma0. */
static struct strbuf find_node(uint64_t pool)
{
	struct strbuf number = read_text(number_file(pool).text);
	struct stat node;

	for (uint64_t name = 0; name < MAX_POOLS; name++)
		if (!stat(device_path(name).text, &node) && has_number(&node, number.text))
			return device_path(name);
	return device_path(pool);
}

bool is_passed_in(uint64_t pool)
{
	struct stat node;

	return !stat(find_node(pool).text, &node) && is_node_of(&node, pool);
}

void check_device(uint64_t pool, bool own_dev)
{
	struct strbuf path = own_dev ? find_node(pool) : device_path(pool);
	struct strbuf fix = strfmt("sudo rm -f %s && sudo mknod -m 660 %s c $(tr : ' ' <%s)",
				   path.text, path.text, number_file(pool).text);
	struct stat node;

	if (own_dev)
		fix = strfmt("docker run --device %s ...", path.text);
	if (stat(path.text, &node))
		report_check(VERDICT_PROBLEM, "device", fix.text,
			     "cannot find %s: %m; a container needs --device %s", path.text,
			     path.text);
	else if (!is_node_of(&node, pool))
		report_check(VERDICT_PROBLEM, "device", fix.text,
			     "%s is not the pool's device; it may be left over from an earlier load",
			     path.text);
	else
		try_opening(path.text, &node);
}
