// SPDX-License-Identifier: MIT
/* The backend over a pool of the kernel module. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "backend/device.h"
#include "backend/holder.h"
#include "backend/window.h"
#include "base/cancel.h"
#include "base/error.h"
#include "base/util.h"

#define CLASS_PATH "/sys/class/tdma"
/* Above the 255 that bash takes for itself. */
#define HIGH_FD 512

struct device {
	struct tdma_backend_handle backend;
	size_t idle_length;
	struct tdma_holder holder;
};

static struct device *to_device(struct tdma_backend_handle *backend)
{
	return (struct device *)backend;
}

static int do_ioctl(struct tdma_backend_handle *backend, unsigned long command, void *arg)
{
	return tdma_holder_ioctl(&to_device(backend)->holder, command, arg);
}

static int device_grant(struct tdma_backend_handle *backend, struct tdma_grant_request *request)
{
	struct tdma_ioc_alloc arg = {
		.size = sizeof(arg),
		.flags = (request->flags & TDMA_GRANT_AT ? TDMA_IOC_ALLOC_AT : 0) |
			 (request->flags & TDMA_GRANT_FREE_ONLY ? TDMA_IOC_ALLOC_TRY : 0) |
			 (request->flags & TDMA_GRANT_QUIET ? TDMA_IOC_ALLOC_QUIET : 0),
		.length = request->length,
		.align = request->align,
		.offset = request->flags & TDMA_GRANT_AT ? request->offset : 0,
	};
	int err = do_ioctl(backend, TDMA_IOC_ALLOC, &arg);

	backend->got_enomem = err == -ENOMEM;
	if (!err)
		request->offset = arg.out_offset;
	return err;
}

static int device_release(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	struct tdma_ioc_free arg = { .size = sizeof(arg), .offset = offset, .length = length };

	return do_ioctl(backend, TDMA_IOC_FREE, &arg);
}

static void device_get_usage(struct tdma_backend_handle *backend, struct tdma_backend_usage *usage)
{
	struct tdma_ioc_info info = { .size = sizeof(info) };

	if (do_ioctl(backend, TDMA_IOC_INFO, &info))
		return;
	backend->capacity = info.out_capacity;
	usage->free = info.out_free;
	usage->largest_free = info.out_largest_free;
}

static void device_get_quota(struct tdma_backend_handle *backend, size_t length,
			     struct tdma_backend_quota *quota, char *cgroup)
{
	struct tdma_ioc_quota arg = {
		.size = sizeof(arg),
		.length = length,
		.path = (uintptr_t)cgroup,
	};
	struct tdma_ioc_info info = { .size = sizeof(info) };

	/* An older module has only the user's quota. */
	if (!do_ioctl(backend, TDMA_IOC_QUOTA, &arg))
		*quota = (struct tdma_backend_quota){ arg.out_quota, arg.out_charged,
						      arg.out_smallest, arg.out_cgroup_id != 0 };
	else if (!do_ioctl(backend, TDMA_IOC_INFO, &info))
		*quota = (struct tdma_backend_quota){ info.out_quota, info.out_charged,
						      info.out_quota, false };
}

static int device_phys(struct tdma_backend_handle *backend, size_t offset, uint64_t *phys)
{
	return tdma_holder_phys(&to_device(backend)->holder, offset, phys);
}

static int device_export(struct tdma_backend_handle *backend, size_t offset, size_t length,
			 bool read_only)
{
	return tdma_holder_export(&to_device(backend)->holder, offset, length, read_only);
}

static int device_create_file(struct tdma_backend_handle *backend, size_t size, unsigned int flags)
{
	struct tdma_ioc_create_file arg = {
		.size = sizeof(arg),
		.flags = flags & TDMA_GRANT_QUIET ? TDMA_IOC_ALLOC_QUIET : 0,
		.length = size,
	};
	int fd = do_ioctl(backend, TDMA_IOC_CREATE_FILE, &arg);

	/* An older module has no files. */
	return fd == -ENOTTY ? -EOPNOTSUPP : fd;
}

static int map_window(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	void *at = mmap64((void *)(backend->base + offset), length, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_FIXED, to_device(backend)->holder.fd, (off64_t)offset);

	return at == MAP_FAILED ? -errno : 0;
}

/* The program may have closed it, and opened a file that got its number. */
static bool has_lost_descriptor(struct tdma_backend_handle *backend)
{
	struct tdma_ioc_info info = { .size = sizeof(info) };

	return do_ioctl(backend, TDMA_IOC_INFO, &info);
}

static int device_remap(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	return has_lost_descriptor(backend) ? -EBADF : map_window(backend, offset, length);
}

/* A child does not inherit the bitmap's mapping, so it must not unmap that address later. */
static void device_close_inherited(struct tdma_backend_handle *backend)
{
	if (has_lost_descriptor(backend))
		to_device(backend)->holder.fd = -1;
	tdma_holder_close(&to_device(backend)->holder);
	backend->has_idle_bitmap = false;
}

static void device_destroy(struct tdma_backend_handle *backend)
{
	struct device *device = to_device(backend);

	if (backend->has_idle_bitmap)
		munmap(backend->idle_bitmap, device->idle_length);
	tdma_window_destroy(backend);
	tdma_holder_close(&device->holder);
	free(device);
}

static const struct tdma_backend_ops device_ops = {
	.grant = device_grant,
	.release = device_release,
	.destroy = device_destroy,
	.get_usage = device_get_usage,
	.get_quota = device_get_quota,
	.phys = device_phys,
	.export = device_export,
	.create_file = device_create_file,
	.remap = device_remap,
	.close_inherited = device_close_inherited,
};

static int not_a_pool(const char *path)
{
	return tdma_fail(EINVAL, "%s is not a tdma device, such as /dev/tdma0", path);
}

static bool is_on_nodev_mount(const char *path)
{
	struct statvfs64 mount;

	return !statvfs64(path, &mount) && mount.f_flag & ST_NODEV;
}

static int cannot_open(const char *path, int err)
{
	if (err == EPERM)
		return tdma_fail(err,
				 "no permission to open %s: the device cgroup denies it; allow it for this container or unit",
				 path);
	if (err == EACCES && is_on_nodev_mount(path))
		return tdma_fail(err, "no permission to open %s: it is on a nodev mount", path);
	if (err == EACCES)
		return tdma_fail(err, "no permission to open %s: join the group tdma", path);
	if (err != ENOENT && err != ENXIO && err != ENODEV)
		return tdma_fail(err, "cannot open %s: %s", path, strerror(err));
	if (access(CLASS_PATH, F_OK))
		return tdma_fail(ENOENT, "cannot open %s: the tdma module is not loaded", path);
	return tdma_fail(ENOENT, "cannot open %s: there is no such pool; see " CLASS_PATH, path);
}

static int open_pool(struct device *device, const char *path, struct tdma_ioc_info *info)
{
	struct stat64 status;

	if (stat64(path, &status))
		return cannot_open(path, errno);
	if (!S_ISCHR(status.st_mode))
		return not_a_pool(path);
	device->holder.fd = open64(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (device->holder.fd < 0)
		return cannot_open(path, errno);
	if (do_ioctl(&device->backend, TDMA_IOC_INFO, info) || info->out_max_align < GRANULE)
		return not_a_pool(path);
	device->backend.is_pool = true;
	device->backend.scattered = info->out_layout == TDMA_LAYOUT_SCATTERED;
	device->backend.pool = info->out_pool;
	return 0;
}

static int map_pool(struct device *device, const struct tdma_ioc_info *info)
{
	struct tdma_backend_handle *backend = &device->backend;
	uint64_t most = SIZE_MAX / 2 + 1;
	void *idle;
	int err;

	if (info->out_length > most)
		return -ENOMEM;
	backend->length = info->out_length;
	backend->capacity = info->out_capacity;
	backend->max_align = info->out_max_align < most ? info->out_max_align : most;
	if (tdma_window_init(backend, info->out_align_offset))
		return -ENOMEM;
	err = map_window(backend, 0, backend->length);
	if (err)
		return err;

	device->idle_length = info->out_idle_length;
	idle = mmap64(NULL, device->idle_length, PROT_READ | PROT_WRITE, MAP_SHARED,
		      device->holder.fd, TDMA_IDLE_OFFSET);
	if (idle == MAP_FAILED)
		return -errno;
	backend->idle_bitmap = idle;
	backend->has_idle_bitmap = true;
	return 0;
}

/* Where the limit on descriptors is lower, it stays as it is. */
static void move_descriptor_up(struct tdma_holder *holder)
{
	int moved = fcntl(holder->fd, F_DUPFD_CLOEXEC, HIGH_FD);

	if (moved >= 0) {
		close(holder->fd);
		holder->fd = moved;
	}
}

int tdma_device_open(const char *path, bool high_fd, struct tdma_backend_handle **backend)
{
	TDMA_DEFER_CANCEL;
	struct tdma_ioc_info info = { .size = sizeof(info) };
	struct device *device = malloc(sizeof(*device));
	int err;

	if (!device)
		return tdma_fail_bookkeeping();
	*device = (struct device){
		.backend = { .ops = &device_ops, .has_window = true, .grants_zeroed = true },
		.holder.fd = -1,
	};
	err = open_pool(device, path, &info);
	if (err)
		goto destroy;
	if (high_fd)
		move_descriptor_up(&device->holder);
	err = map_pool(device, &info);
	if (err) {
		tdma_fail(-err, "cannot map the %s of %s: %s", TDMA_BYTES(info.out_length), path,
			  strerror(-err));
		goto destroy;
	}
	*backend = &device->backend;
	return 0;

destroy:
	device_destroy(&device->backend);
	return err;
}
