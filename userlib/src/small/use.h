/* SPDX-License-Identifier: MIT */
/* What the layers above an arena keep in its used extents. */
#ifndef TDMA_SMALL_USE_H
#define TDMA_SMALL_USE_H

#include "heap/extent.h"

/* The values of an extent's field use. */
enum tdma_extent_use {
	TDMA_USE_BUFFER,	/* a large buffer; data is its struct tdma_buffer_extra, or NULL */
	TDMA_USE_EXCLUSIVE,	/* the same, in whole granules of its own */
	TDMA_USE_SLAB,		/* data is the slab */
	TDMA_USE_CACHEABLE,	/* a large buffer that may be freed into a CPU cache */
	TDMA_USE_CACHED,	/* and one that has been */
};

static inline bool tdma_is_slab(const struct tdma_extent *e)
{
	return e->kind == TDMA_EXTENT_USED && load_relaxed(&e->use) == TDMA_USE_SLAB;
}

static inline uint32_t tdma_extent_checksum(const struct tdma_extent *e, size_t requested)
{
	return checksum_of(e->offset + requested, e->size);
}

#endif /* TDMA_SMALL_USE_H */
