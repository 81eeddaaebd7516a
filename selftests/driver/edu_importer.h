/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The interface of /dev/edu_importer. The driver holds one dma-buf at a time, until the file that
 * imported it is closed or the device is removed. mmap() maps it through dma_buf_mmap().
 */
#ifndef EDU_IMPORTER_H
#define EDU_IMPORTER_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Attach the dma-buf @fd and map it, as a device with these limits. */
struct edu_import {
	__s32 fd;
	__u32 read_only;
	__u32 address_bits;
	__u32 max_segment;
	__aligned_u64 boundary_mask;
};

/* Describe one segment of the mapping. Past the last, it fails with ENOENT. */
struct edu_segment {
	__u32 index;
	__u32 out_length;
	__aligned_u64 out_address;
};

#define EDU_MAX_COPY	2048

/* Copy up to EDU_MAX_COPY bytes from one offset in the dma-buf to another. */
struct edu_copy {
	__u32 target;
	__u32 source;
	__u32 length;
};

#define EDU_IMPORT	_IOW('e', 0, struct edu_import)
#define EDU_SEGMENT	_IOWR('e', 1, struct edu_segment)
#define EDU_DMA_COPY	_IOW('e', 2, struct edu_copy)
#define EDU_VMAP_COPY	_IOW('e', 3, struct edu_copy)

#endif /* EDU_IMPORTER_H */
