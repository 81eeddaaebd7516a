// SPDX-License-Identifier: MIT
/*
 * Map all of an allocator's memory (its reserve) in a device's IOMMU once, and compute each
 * buffer's DMA address from its pointer. The device is QEMU's edu, bound to vfio-pci.
 * cc -D_GNU_SOURCE vfio.c $(pkg-config --cflags --libs libtdma)
 */
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include <tdma/tdma.h>

#include "vfio.h"

/* Any range that the IOMMU and the device can address will do. */
#define RESERVE_IOVA	(1ULL << 30)
#define RESERVE_SIZE	(16 << 20)

static int map_reserve(void *vfio, struct tdma_grant *reserve)
{
	return vfio_map(vfio, RESERVE_IOVA, reserve->base, reserve->length);
}

static void unmap_reserve(void *vfio, const struct tdma_grant *reserve)
{
	vfio_unmap(vfio, RESERVE_IOVA, reserve->length);
}

static void check(int ret, const char *what)
{
	if (ret)
		errx(1, "%s: %s", what, strerror(-ret));
}

static uint64_t device_address(const char *ptr)
{
	struct tdma_grant reserve;

	check(tdma_find_grant(ptr, &reserve), "tdma_find_grant");
	return RESERVE_IOVA + (ptr - (char *)reserve.base);
}

int main(int argc, char **argv)
{
	static const char message[] = "carried by DMA";
	struct vfio vfio;
	struct tdma_hooks hooks = { map_reserve, unmap_reserve, &vfio };
	struct tdma_options options = { sizeof(options), .reserve = RESERVE_SIZE, .hooks = &hooks };
	struct tdma_allocator *a;
	char *source, *target;
	struct edu edu;

	if (argc != 2)
		errx(2, "give the device's PCI address, as in 0000:00:01.0");
	check(vfio_open(&vfio, argv[1]), argv[1]);
	check(vfio_open_edu(&vfio, &edu), "the edu device");

	a = tdma_open(&options);
	source = a ? tdma_alloc(a, sizeof(message), 0) : NULL;
	target = source ? tdma_calloc(a, 3, 1 << 20) : NULL;
	if (!target)
		errx(1, "%s", tdma_last_error());

	memcpy(source, message, sizeof(message));
	check(edu_copy(&edu, device_address(target), device_address(source), sizeof(message)),
	      "DMA");
	printf("at device address %#" PRIx64 ": %s\n", device_address(target), target);

	tdma_free(source);
	tdma_free(target);
	tdma_close(a);
	edu_close(&edu);
	vfio_close(&vfio);
	return 0;
}
