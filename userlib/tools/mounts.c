// SPDX-License-Identifier: MIT
/* Looking at the mounts of tdmafs, and making them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <tdma/ioctl.h>

#include "mounts.h"
#include "text.h"

static bool read_options(const struct mount_table *table, const char *path, struct settings *found)
{
	char real[PATH_MAX];
	const struct mount_entry *mount = realpath(path, real) ? find_mount(table, real) : NULL;

	if (!mount || mount->pool == NOT_TDMAFS)
		return false;
	setting(found, POOL) = mount->pool;
	setting(found, SIZE) = mount->size;
	return true;
}

/* One that the caller may not read counts as empty: that caller cannot mount either. */
static bool is_empty(const char *path)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	bool empty = true;

	if (!directory)
		return true;
	while (empty && (entry = readdir(directory)))
		empty = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
	closedir(directory);
	return empty;
}

enum site inspect_site(const struct mount_table *table, const char *path, struct settings *found,
		       const char **why)
{
	struct statfs filesystem;
	struct statx info;

	if (statx(AT_FDCWD, path, 0, STATX_TYPE, &info) || statfs(path, &filesystem)) {
		*why = strerror(errno);
		return errno == ENOENT ? SITE_FREE : SITE_TAKEN;
	}
	if (!S_ISDIR(info.stx_mode)) {
		*why = "it is not a directory";
		return SITE_TAKEN;
	}
	if (!(info.stx_attributes & STATX_ATTR_MOUNT_ROOT)) {
		*why = "it has files, which the mount would hide";
		return is_empty(path) ? SITE_FREE : SITE_TAKEN;
	}
	*why = "another filesystem is mounted there";
	if (filesystem.f_type != TDMAFS_MAGIC)
		return SITE_TAKEN;
	*why = OWN_MOUNTS " does not list the tdmafs that is there";
	setting(found, NR_INODES) = filesystem.f_files;
	return read_options(table, path, found) ? SITE_TDMAFS : SITE_TAKEN;
}

static struct strbuf options_for(const struct settings *settings)
{
	struct strbuf list = strfmt("pool=%" PRIu64, setting(settings, POOL));

	if (is_set(settings, SIZE))
		list = strfmt("%s,size=%" PRIu64, list.text, setting(settings, SIZE));
	if (is_set(settings, NR_INODES))
		list = strfmt("%s,nr_inodes=%" PRIu64, list.text, setting(settings, NR_INODES));
	if (is_set(settings, UID))
		list = strfmt("%s,uid=%" PRIu64, list.text, setting(settings, UID));
	if (is_set(settings, GID))
		list = strfmt("%s,gid=%" PRIu64, list.text, setting(settings, GID));
	if (is_set(settings, MODE))
		list = strfmt("%s,mode=%" PRIo64, list.text, setting(settings, MODE));
	return list;
}

static int make_directories(const char *path)
{
	char parent[PATH_MAX] = {};

	for (size_t i = 1; i <= strlen(path) && i < sizeof(parent); i++) {
		parent[i - 1] = path[i - 1];
		if ((!path[i] || path[i] == '/') && mkdir(parent, 0755) && errno != EEXIST)
			return -errno;
	}
	return 0;
}

int mount_tdmafs(const char *path, const struct settings *settings)
{
	int err = make_directories(path);

	if (!err && mount("tdmafs", path, "tdmafs", MS_NOSUID | MS_NODEV,
			  options_for(settings).text))
		err = -errno;
	return err;
}

/* A remount sets every flag. These have the same values in statfs() and mount(). */
#define KEPT_FLAGS	(ST_RDONLY | ST_NOSUID | ST_NODEV | ST_NOEXEC | ST_SYNCHRONOUS)

int remount_tdmafs(const char *path, const struct settings *settings)
{
	struct statfs now;

	if (statfs(path, &now) || mount(NULL, path, NULL, MS_REMOUNT | (now.f_flags & KEPT_FLAGS),
					options_for(settings).text))
		return -errno;
	return 0;
}
