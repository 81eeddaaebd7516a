/* SPDX-License-Identifier: MIT */
/* An allocator's pending fences. Only fence.c changes them; fence.h has the terms. */
#ifndef TDMA_CORE_PENDING_H
#define TDMA_CORE_PENDING_H

#include "base/util.h"

/* It is all zero at first. Invariant: nr_streams <= count, and both are 0 or neither is. */
struct tdma_fences {
	struct tdma_ring *by_age;	/* every fence, oldest first */
	struct tdma_fence *frontier;	/* the oldest that no later one has overtaken, or NULL */
	struct tdma_ring *fronts;	/* each stream's oldest fence, the next to poll first */
	void *backs;			/* each named stream's newest fence, for tsearch() */
	size_t count;
	size_t nr_streams;
	uint64_t last_serial;

	size_t calls_until_sweep;
	uint64_t credit;		/* in bytes; it pays for polls before the heap grows */
};

#endif /* TDMA_CORE_PENDING_H */
