/* SPDX-License-Identifier: MIT */
#ifndef TDMA_ALLOC_H
#define TDMA_ALLOC_H

#include "core/buffer.h"

#define TDMA_LARGE	TDMA_CLASSES
/* No sum of this and an alignment wraps. */
#define TDMA_SIZE_MAX	(SIZE_MAX / 2 - 2 * GRANULE)

struct tdma_request {
	size_t size;
	size_t align;		/* at least TDMA_DEFAULT_ALIGN */
	unsigned int flags;
	bool will_wait;

	size_t class;		/* or TDMA_LARGE */
	size_t span;		/* of the block or extent that it takes */
	size_t dirty;		/* how many of the buffer's first bytes may not be zero */
	bool may_pass;		/* it failed for want of something that can come */
};

/* Returns 0 or as tdma_fail(). */
int tdma_check_arguments(const struct tdma_allocator *a, size_t align, unsigned int flags);

/* The span of a large buffer that has no red zone. */
static inline size_t tdma_large_span(size_t size, bool exclusive)
{
	return align_up(max_size(size, TDMA_MAP_CELL), exclusive ? GRANULE : TDMA_HEAP_UNIT);
}

/*
 * Finds memory for a request whose class and span are set, doing all that its
 * flags allow. It needs the lock, and may drop it for a while. Returns 0 or as
 * tdma_fail().
 */
int tdma_obtain(struct tdma_allocator *a, struct tdma_request *request, struct tdma_buffer *buffer);

#endif /* TDMA_ALLOC_H */
