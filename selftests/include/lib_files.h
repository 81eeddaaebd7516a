/* SPDX-License-Identifier: GPL-2.0-only */
/* Files for the library to import: on tdmafs, or with the host backend on tmpfs. */
#ifndef SELFTESTS_LIB_FILES_H
#define SELFTESTS_LIB_FILES_H

#include "lib_hooks.h"
#include "tdmafs.h"

/* In a mount namespace of this program's own, so that the mount and its files end with it. */
static inline void mount_files(void)
{
	int err = use_private_mounts() ?: mount_tdmafs(MOUNT_POINT, "pool=0");

	if (err)
		ksft_exit_fail_msg("cannot mount tdmafs (errno %d)\n", -err);
}

static inline int run_with_files(int argc, char **argv)
{
	if (on_device() && geteuid())
		ksft_exit_skip("only root can mount tdmafs\n");
	if (on_device())
		mount_files();
	return run_in_small_pool(argc, argv);
}

/* It has no name, so it lasts only as long as its descriptors and mappings. */
static inline int new_file(size_t size)
{
	int fd = open(MOUNT_POINT, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, size))
		ksft_exit_fail_msg("cannot make a file of %zu bytes (errno %d)\n", size, errno);
	return fd;
}

static inline int reopen(int fd, int flags)
{
	return open(path_of_fd(fd), flags | O_CLOEXEC);
}

static inline void *import_new(struct tdma_allocator *a, size_t size)
{
	int fd = new_file(size);
	void *buffer = tdma_import(a, fd, 0);

	if (!buffer)
		ksft_exit_fail_msg("%s\n", tdma_last_error());
	close(fd);
	return buffer;
}

#endif /* SELFTESTS_LIB_FILES_H */
