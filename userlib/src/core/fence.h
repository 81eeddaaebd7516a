/* SPDX-License-Identifier: MIT */
/*
 * Fences. Each holds a reference to a buffer until its callback or its descriptor says that the
 * device is done. Nothing announces that, so fences are polled.
 */
#ifndef TDMA_CORE_FENCE_H
#define TDMA_CORE_FENCE_H

#include "core/buffer.h"

struct tdma_fence_condition {
	bool (*done)(void *context);	/* NULL for a descriptor */
	void *context;
	int fd;
};

/* These need the lock. */

/* On success the fence owns the descriptor. Returns 0 or -ENOMEM. */
int tdma_fence_add(struct tdma_buffer *buffer, const struct tdma_fence_condition *condition);
/* Whether their number has doubled since the last poll. Polling then costs O(1) for each fence. */
bool tdma_fences_poll_is_due(const struct tdma_allocator *a);
/* Whether the fences with serials up to @serial have all finished. */
bool tdma_fences_finished(const struct tdma_allocator *a, uint64_t serial);
/* In a forked child: treats every fence as finished, since the work is the parent's. */
void tdma_fences_finish_all(struct tdma_allocator *a);

/* These must be called without it. */

/*
 * Checks each fence once, and frees the memory that the finished ones held. A closed allocator may
 * be unused afterwards; see tdma_destroy_if_unused().
 */
void tdma_fences_poll(struct tdma_allocator *a);
/* The same, unless a poll is running. */
void tdma_fences_try_poll(struct tdma_allocator *a);

#endif /* TDMA_CORE_FENCE_H */
