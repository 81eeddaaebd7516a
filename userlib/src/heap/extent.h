/* SPDX-License-Identifier: MIT */
/* One piece of a heap's range. */
#ifndef TDMA_HEAP_EXTENT_H
#define TDMA_HEAP_EXTENT_H

#include "base/util.h"

/* Offsets and sizes are multiples of this. */
#define TDMA_HEAP_UNIT 64

enum tdma_extent_kind {
	TDMA_EXTENT_USED,
	TDMA_EXTENT_FREE,
	TDMA_EXTENT_HOLE,	/* not owned by the heap */
	TDMA_EXTENT_END,	/* the sentinels before the first extent and after the last */
};

struct tdma_extent {
	size_t offset;
	size_t size;
	struct tdma_extent *prev, *next;
	union {
		struct {	/* while free, or a hole */
			struct tdma_extent *left, *right;
			struct tdma_extent **link;	/* the tree's pointer to this extent */
			size_t zero_from;		/* all bytes from this offset on are zero */
		};
		struct {	/* while used: for the caller, and never read by the heap */
			_Atomic size_t requested;
			void *data;
			uint32_t checksum;
			_Atomic uint8_t use;
		};
	};
	uint32_t priority;	/* in its treap */
	uint16_t bin;
	uint8_t kind;
	bool starts_range;	/* it never merges with the extent before it */
};

static inline size_t tdma_extent_end(const struct tdma_extent *e)
{
	return e->offset + e->size;
}

#endif /* TDMA_HEAP_EXTENT_H */
