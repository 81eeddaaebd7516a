/* SPDX-License-Identifier: MIT */
/* Opening a PCI device that is bound to vfio-pci. Each function returns 0 or a negative errno. */
#ifndef TDMA_VFIO_H
#define TDMA_VFIO_H

#include <libgen.h>
#include <limits.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>

#include "edu.h"

struct vfio {
	int container;
	int group;
	int device;
};

static inline void vfio_close(struct vfio *vfio)
{
	close(vfio->device);
	close(vfio->group);
	close(vfio->container);
}

static inline int vfio_open_group(const char *address)
{
	char path[PATH_MAX], link[PATH_MAX] = {};

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/iommu_group", address);
	if (readlink(path, link, sizeof(link) - 1) < 0)
		return -1;
	snprintf(path, sizeof(path), "/dev/vfio/%s", basename(link));
	return open(path, O_RDWR | O_CLOEXEC);
}

/* @address is a PCI address, such as "0000:00:01.0". */
static inline int vfio_open(struct vfio *vfio, const char *address)
{
	int ret;

	*vfio = (struct vfio){ -1, vfio_open_group(address), -1 };
	if (vfio->group >= 0)
		vfio->container = open("/dev/vfio/vfio", O_RDWR | O_CLOEXEC);
	if (vfio->container >= 0 &&
	    !ioctl(vfio->group, VFIO_GROUP_SET_CONTAINER, &vfio->container) &&
	    !ioctl(vfio->container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU))
		vfio->device = ioctl(vfio->group, VFIO_GROUP_GET_DEVICE_FD, address);
	if (vfio->device >= 0)
		return 0;
	ret = -errno;
	vfio_close(vfio);
	return ret;
}

/* Pin the memory at @base, and let the device read and write it at the address @iova. */
static inline int vfio_map(const struct vfio *vfio, uint64_t iova, void *base, size_t length)
{
	struct vfio_iommu_type1_dma_map map = {
		.argsz = sizeof(map),
		.flags = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
		.vaddr = (uintptr_t)base,
		.iova = iova,
		.size = length,
	};

	return ioctl(vfio->container, VFIO_IOMMU_MAP_DMA, &map) ? -errno : 0;
}

static inline int vfio_unmap(const struct vfio *vfio, uint64_t iova, size_t length)
{
	struct vfio_iommu_type1_dma_unmap unmap = {
		.argsz = sizeof(unmap),
		.iova = iova,
		.size = length,
	};

	return ioctl(vfio->container, VFIO_IOMMU_UNMAP_DMA, &unmap) ? -errno : 0;
}

/* The same as edu_open(), for an edu device behind VFIO. */
static inline int vfio_open_edu(const struct vfio *vfio, struct edu *edu)
{
	struct vfio_region_info config = { sizeof(config), .index = VFIO_PCI_CONFIG_REGION_INDEX };
	struct vfio_region_info bar = { sizeof(bar), .index = VFIO_PCI_BAR0_REGION_INDEX };
	uint32_t id;

	if (ioctl(vfio->device, VFIO_DEVICE_GET_REGION_INFO, &config) ||
	    ioctl(vfio->device, VFIO_DEVICE_GET_REGION_INFO, &bar) ||
	    pread(vfio->device, &id, sizeof(id), config.offset) != sizeof(id) || id != EDU_PCI_ID)
		return -ENODEV;
	return edu_map(edu, vfio->device, bar.offset) ?: edu_enable(vfio->device, config.offset);
}

#endif /* TDMA_VFIO_H */
