/* SPDX-License-Identifier: MIT */
/* The structs in DLPack's capsules: "legacy" before version 1.0, and "versioned" since. */
#ifndef TDMA_PYTHON_DLPACK_H
#define TDMA_PYTHON_DLPACK_H

#include <stdint.h>

#define DL_CPU		1
#define DL_UNSIGNED	1

#define DL_READ_ONLY	1
#define DL_COPIED	2

#define DL_LEGACY	"dltensor"
#define DL_VERSIONED	"dltensor_versioned"

struct dl_tensor {
	void *data;
	int32_t device_type, device_id;
	int32_t dimensions;
	uint8_t kind, bits;
	uint16_t lanes;
	int64_t *shape, *strides;
	uint64_t byte_offset;
};

struct dl_legacy {
	struct dl_tensor tensor;
	void *context;
	void (*deleter)(struct dl_legacy *self);
};

struct dl_versioned {
	uint32_t major, minor;
	void *context;
	void (*deleter)(struct dl_versioned *self);
	uint64_t flags;
	struct dl_tensor tensor;
};

#endif /* TDMA_PYTHON_DLPACK_H */
