/* SPDX-License-Identifier: GPL-2.0-only */
/* Mounting tdmafs, and using its files and anonymous ones without libtdma. */
#ifndef SELFTESTS_TDMAFS_H
#define SELFTESTS_TDMAFS_H

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "client.h"

/* Any machine has this folder, and no test needs what is in it. */
#define MOUNT_POINT "/dev/shm"

/* The result of a system call, or its negative errno. */
static inline int64_t or_errno(int64_t result)
{
	return result == -1 ? -errno : result;
}

/* From now on this process's mounts are its own, and end with it. It must have one thread. */
static inline int use_private_mounts(void)
{
	return or_errno(unshare(CLONE_NEWNS) ?: mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

static inline int mount_tdmafs(const char *folder, const char *options)
{
	return or_errno(mount("none", folder, "tdmafs", 0, options));
}

/* Mount a new filesystem on MOUNT_POINT, privately, and make it the working directory. */
static inline int enter_tdmafs(const char *options)
{
	return use_private_mounts() ?: mount_tdmafs(MOUNT_POINT, options) ?:
	       or_errno(chdir(MOUNT_POINT));
}

static inline int remount_tdmafs(const char *options)
{
	return or_errno(mount(NULL, MOUNT_POINT, NULL, MS_REMOUNT, options));
}

static inline int resize(int fd, int64_t size)
{
	return or_errno(ftruncate64(fd, size));
}

/* Returns a descriptor for reading and writing, or a negative errno. */
static inline int create_file(const char *path, int64_t size)
{
	int fd = or_errno(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
	int err = fd < 0 ? fd : resize(fd, size);

	if (err && fd >= 0) {
		close(fd);
		unlink(path);
	}
	return err ?: fd;
}

static inline int create_ioctl(const struct client *client, struct tdma_ioc_create_file create)
{
	create.size = sizeof(create);
	return pool_ioctl(client->fd, TDMA_IOC_CREATE_FILE, &create);
}

#define CREATE(client, ...) create_ioctl(client, (struct tdma_ioc_create_file){ __VA_ARGS__ })

static inline int create_anonymous(const struct client *client, uint64_t length)
{
	return CREATE(client, .length = length);
}

static inline struct stat64 stat_of(int fd)
{
	struct stat64 info;

	if (fstat64(fd, &info))
		ksft_exit_fail_msg("cannot stat descriptor %d (errno %d)\n", fd, errno);
	return info;
}

static inline int64_t file_phys(int fd, uint64_t offset)
{
	return phys_at(&(struct client){ .fd = fd }, offset);
}

/* Returns the dma-buf's descriptor. */
static inline int export_file(int fd, uint64_t offset, uint64_t length, uint32_t flags)
{
	struct tdma_ioc_export arg = { sizeof(arg), flags, offset, length };

	return pool_ioctl(fd, TDMA_IOC_EXPORT, &arg);
}

#endif /* SELFTESTS_TDMAFS_H */
