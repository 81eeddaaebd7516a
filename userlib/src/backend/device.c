// SPDX-License-Identifier: MIT
/* The backend over a pool of the kernel module. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/backend.h"
#include "base/error.h"
#include "base/util.h"

#define CLASS_PATH "/sys/class/tdma"

struct device {
	struct tdma_source source;
	size_t idle_length;
	uint64_t phys;		/* of offset 0, once known */
	bool knows_phys;
	int fd;
};

static struct device *to_device(struct tdma_source *source)
{
	return (struct device *)source;
}

static int call(struct tdma_source *source, unsigned long request, void *arg)
{
	int ret = ioctl(to_device(source)->fd, request, arg);

	return ret < 0 ? -errno : ret;
}

static int device_grant(struct tdma_source *source, struct tdma_ask *ask)
{
	struct tdma_ioc_alloc arg = {
		.size = sizeof(arg),
		.flags = (ask->flags & TDMA_ASK_AT ? TDMA_IOC_ALLOC_AT : 0) |
			 (ask->flags & TDMA_ASK_TRY ? TDMA_IOC_ALLOC_TRY : 0) |
			 (ask->flags & TDMA_ASK_QUIET ? TDMA_IOC_ALLOC_QUIET : 0),
		.length = ask->length,
		.align = ask->align,
		.offset = ask->flags & TDMA_ASK_AT ? ask->offset : 0,
	};
	int err = call(source, TDMA_IOC_ALLOC, &arg);

	if (!err)
		ask->offset = arg.out_offset;
	return err;
}

static int device_release(struct tdma_source *source, size_t offset, size_t length)
{
	struct tdma_ioc_free arg = { .size = sizeof(arg), .offset = offset, .length = length };

	return call(source, TDMA_IOC_FREE, &arg);
}

static void device_measure(struct tdma_source *source, struct tdma_space *space)
{
	struct tdma_ioc_info info = { .size = sizeof(info) };

	if (call(source, TDMA_IOC_INFO, &info))
		return;
	space->free = info.out_free;
	space->largest_free = info.out_largest_free;
	space->quota = info.out_quota;
	space->charged = info.out_charged;
}

static int device_phys(struct tdma_source *source, size_t offset, uint64_t *phys)
{
	struct tdma_ioc_phys arg = { .size = sizeof(arg), .offset = offset };
	struct device *device = to_device(source);

	if (!device->knows_phys) {
		int err = call(source, TDMA_IOC_PHYS, &arg);

		if (err)
			return err;
		device->phys = arg.out_phys - offset;
		device->knows_phys = true;
	}
	*phys = device->phys + offset;
	return 0;
}

static int device_export(struct tdma_source *source, size_t offset, size_t length, bool read_only)
{
	struct tdma_ioc_export arg = {
		.size = sizeof(arg),
		.flags = read_only ? TDMA_IOC_EXPORT_READ_ONLY : 0,
		.offset = offset,
		.length = length,
	};

	return call(source, TDMA_IOC_EXPORT, &arg);
}

/* The kernel keeps the bitmap out of a child, so something else may come to lie there. */
static void device_disown(struct tdma_source *source)
{
	close(to_device(source)->fd);
	to_device(source)->fd = -1;
	source->idle = NULL;
}

static void device_destroy(struct tdma_source *source)
{
	struct device *device = to_device(source);

	if (source->idle)
		munmap(source->idle, device->idle_length);
	if (source->base)
		munmap((void *)source->base, source->length);
	if (device->fd >= 0)
		close(device->fd);
	free(device);
}

static const struct tdma_source_ops device_ops = {
	.grant = device_grant,
	.release = device_release,
	.destroy = device_destroy,
	.measure = device_measure,
	.phys = device_phys,
	.export = device_export,
	.disown = device_disown,
};

static int not_a_pool(const char *path)
{
	return tdma_fail(EINVAL, "%s is not a tdma device, such as /dev/tdma0", path);
}

static int cannot_open(const char *path, int err)
{
	if (err == EACCES || err == EPERM)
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
	device->fd = open64(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (device->fd < 0)
		return cannot_open(path, errno);
	if (call(&device->source, TDMA_IOC_INFO, info) || info->out_max_align < GRANULE)
		return not_a_pool(path);
	return 0;
}

static int map_pool(struct device *device, const struct tdma_ioc_info *info)
{
	struct tdma_source *source = &device->source;
	uint64_t most = SIZE_MAX / 2 + 1;
	void *window, *idle;

	if (info->out_length > most)
		return -ENOMEM;
	source->length = info->out_length;
	source->max_align = info->out_max_align < most ? info->out_max_align : most;
	window = tdma_window_place(source, info->out_align_offset);
	if (!window)
		return -ENOMEM;
	if (mmap(window, source->length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 device->fd, 0) == MAP_FAILED)
		return -errno;

	device->idle_length = info->out_idle_length;
	idle = mmap64(NULL, device->idle_length, PROT_READ | PROT_WRITE, MAP_SHARED, device->fd,
		      TDMA_IDLE_OFFSET);
	if (idle == MAP_FAILED)
		return -errno;
	source->idle = idle;
	return 0;
}

struct tdma_source *tdma_device_open(const char *path)
{
	struct tdma_ioc_info info = { .size = sizeof(info) };
	struct device *device = malloc(sizeof(*device));
	int err;

	if (!device) {
		tdma_fail_bookkeeping();
		return NULL;
	}
	*device = (struct device){ .source = { .ops = &device_ops, .zeroed = true }, .fd = -1 };
	err = open_pool(device, path, &info);
	if (err)
		goto destroy;
	err = map_pool(device, &info);
	if (!err)
		return &device->source;
	tdma_fail(-err, "cannot map the %s of %s: %s", TDMA_BYTES(info.out_length), path,
		  strerror(-err));
destroy:
	device_destroy(&device->source);
	errno = -err;
	return NULL;
}
