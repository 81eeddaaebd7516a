/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SMALL_USE_H
#define TDMA_SMALL_USE_H

/* What a used extent of an arena holds: the values of its field use. */
enum tdma_extent_use {
	TDMA_USE_BUFFER,	/* a large buffer; data is its struct tdma_buffer_extra, or NULL */
	TDMA_USE_EXCLUSIVE,	/* the same, in whole granules of its own */
	TDMA_USE_SLAB,		/* data is the slab */
	TDMA_USE_ZONE,
};

#endif /* TDMA_SMALL_USE_H */
