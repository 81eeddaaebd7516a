// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "backend/file.h"
#include "backend/window.h"
#include "base/cancel.h"
#include "base/error.h"

static int cannot_import(int fd, int err)
{
	return tdma_fail(err, "cannot import descriptor %d: %s", fd, strerror(err));
}

static int read_mode(int fd, bool *read_only)
{
	int flags = fcntl(fd, F_GETFL, 0);

	if (flags < 0 || flags & O_PATH)
		return cannot_import(fd, flags < 0 ? errno : EBADF);
	*read_only = (flags & O_ACCMODE) == O_RDONLY;
	if (!*read_only && (flags & O_ACCMODE) != O_RDWR)
		return tdma_fail(EACCES, "cannot import descriptor %d: it is not open for reading",
				 fd);
	return 0;
}

static int read_size(int fd, size_t *size)
{
	struct stat64 status;

	if (fstat64(fd, &status))
		return cannot_import(fd, errno);
	if (!status.st_size)
		return tdma_fail(EINVAL, "descriptor %d is an empty file; size it first", fd);
	if ((uint64_t)status.st_size > SIZE_MAX / 2)
		return tdma_fail(ENOMEM, "a file of %s is too large for the address space",
				 TDMA_BYTES(status.st_size));
	*size = status.st_size;
	return 0;
}

static int check_regular(int fd)
{
	struct stat64 status;

	if (fstat64(fd, &status))
		return cannot_import(fd, errno);
	if (!S_ISREG(status.st_mode))
		return tdma_fail(EINVAL, "descriptor %d is not a regular file", fd);
	return 0;
}

/* The filesystem comes first: to another, the ioctl's number could mean something else. */
static int check_pool(int fd, unsigned int pool)
{
	struct tdma_ioc_file_info info = { .size = sizeof(info) };
	struct statfs64 filesystem;
	int err;

	if (fstatfs64(fd, &filesystem))
		return cannot_import(fd, errno);
	if ((uint32_t)filesystem.f_type != TDMAFS_MAGIC)
		return tdma_fail(EINVAL,
				 "descriptor %d is neither on tdmafs nor from a pool's tdma_alloc_shared()",
				 fd);
	err = tdma_holder_ioctl(&(struct tdma_holder){ .fd = fd }, TDMA_IOC_FILE_INFO, &info);
	if (err)
		return cannot_import(fd, -err);
	if (info.out_pool != pool)
		return tdma_fail(EXDEV, "the file is in pool %u, but the allocator uses pool %u",
				 info.out_pool, pool);
	return 0;
}

int tdma_file_describe(struct tdma_file *file, const struct tdma_backend_handle *backend, int fd)
{
	TDMA_DEFER_CANCEL;

	*file = (struct tdma_file){ .in_pool = backend->is_pool, .holder.fd = -1 };
	return check_regular(fd) ?: read_mode(fd, &file->read_only) ?:
	       (file->in_pool ? check_pool(fd, backend->pool) : 0) ?: read_size(fd, &file->size);
}

static size_t address_space(const struct tdma_file *file)
{
	return tdma_file_span(file) + (file->has_slack ? getpagesize() : 0);
}

/* Returns 0 or -errno. */
static int map_into(void *room, const struct tdma_file *file, int fd)
{
	int protection = PROT_READ | (file->read_only ? 0 : PROT_WRITE);

	if (mmap64(room, file->size, protection, MAP_SHARED | MAP_FIXED, fd, 0) != room)
		return -errno;
	/* A core dump leaves out all of a pool's buffers. */
	madvise(room, file->size, MADV_DONTDUMP);
	if (!file->has_slack)
		return 0;
	return tdma_window_map_zeroes((uintptr_t)room + align_up(file->size, getpagesize()));
}

static int map_at_size(struct tdma_file *file, int fd)
{
	void *room = tdma_window_reserve(address_space(file), GRANULE, 0);
	int err = room ? map_into(room, file, fd) : -ENOMEM;

	if (!err) {
		file->base = (uintptr_t)room;
		return 0;
	}
	if (room)
		munmap(room, address_space(file));
	return tdma_fail(-err, "cannot map the %s of descriptor %d: %s", TDMA_BYTES(file->size), fd,
			 strerror(-err));
}

/* A pool's file can shrink only until it is mapped, so only then is its size certain. */
static int map_whole(struct tdma_file *file, int fd)
{
	for (;;) {
		size_t size = 0;
		int err = map_at_size(file, fd);

		if (err)
			return err;
		err = read_size(fd, &size);
		if (!err && size >= file->size)
			return 0;
		munmap((void *)file->base, address_space(file));
		if (err)
			return err;
		file->size = size;
	}
}

int tdma_file_map(struct tdma_file *file, int fd)
{
	TDMA_DEFER_CANCEL;
	int err = map_whole(file, fd);

	if (err || !file->in_pool)
		return err;
	file->holder.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file->holder.fd >= 0)
		return 0;
	err = cannot_import(fd, errno);
	tdma_file_unmap(file);
	return err;
}

void tdma_file_unmap(struct tdma_file *file)
{
	munmap((void *)file->base, address_space(file));
	tdma_holder_close(&file->holder);
}
