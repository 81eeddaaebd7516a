// SPDX-License-Identifier: MIT
/* tdmactl check: can the caller open a pool, and can the members of its group? */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "check_device.h"
#include "escape.h"
#include "file.h"
#include "finding.h"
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

	if (only_for_root(node))
		report_only_for_root(VERDICT_PROBLEM, path);
	else if (group_member(node->st_gid) || getegid() == node->st_gid)
		report_check(VERDICT_PROBLEM, "device", strfmt("sudo chmod 660 %s", path).text,
			     "you cannot open %s, though you are in its group, %s", path,
			     name.text);
	else if (group && is_listed_in(group))
		report_check(VERDICT_PROBLEM, "device",
			     strfmt("newgrp %s  # or log in again", name.text).text,
			     "you joined the group %s after this session began", name.text);
	else
		report_check(VERDICT_PROBLEM, "device",
			     strfmt("sudo usermod -aG %s %s  # and log in again", name.text,
				    printable(user_name(geteuid())).text).text,
			     "%s is for the group %s, which you are not in", path, name.text);
}

static void try_opening(const char *path, const struct stat *node)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0 && errno == EACCES)
		explain_denial(path, node);
	else if (fd < 0)
		report_check(VERDICT_PROBLEM, "device",
			     errno == EPERM ? strfmt("docker run --device %s ...", path).text :
					      NULL,
			     "cannot open %s: %m", path);
	else if (!geteuid() && only_for_root(node))
		report_only_for_root(VERDICT_WARNING, path);
	else
		report_check(VERDICT_OK, "device", NULL, "you can open %s", path);
	if (fd >= 0)
		close(fd);
}

/* Compares device numbers with sysfs. Without sysfs, as in some containers, any number passes. */
static bool is_node_of(const struct stat *node, const char *number_file)
{
	struct strbuf wanted = read_text(number_file);
	struct strbuf found = strfmt("%u:%u", major(node->st_rdev), minor(node->st_rdev));

	return S_ISCHR(node->st_mode) && (!wanted.text[0] || !strcmp(wanted.text, found.text));
}

void check_device(uint64_t pool)
{
	struct strbuf path = strfmt("/dev/tdma%" PRIu64, pool);
	struct strbuf number = strfmt(SYSFS_POOLS "/tdma%" PRIu64 "/dev", pool);
	struct strbuf fix = strfmt("sudo rm -f %s && sudo mknod -m 660 %s c $(tr : ' ' <%s)",
				   path.text, path.text, number.text);
	struct stat node;

	if (stat(path.text, &node))
		report_check(VERDICT_PROBLEM, "device", fix.text,
			     "cannot find %s: %m; a container needs --device %s", path.text,
			     path.text);
	else if (!is_node_of(&node, number.text))
		report_check(VERDICT_PROBLEM, "device", fix.text,
			     "%s is not the pool's device; it may be left over from an earlier load",
			     path.text);
	else
		try_opening(path.text, &node);
}
