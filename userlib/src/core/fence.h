/* SPDX-License-Identifier: MIT */
/*
 * Fences. Each holds a reference to a buffer until its callback or its descriptor says that the
 * device is done. Nothing announces that, so fences are polled.
 *
 * A stream is a queue of fences that finish in order. Only its oldest, its front, is polled. The
 * fences on one descriptor form a stream too, and an unordered fence is a stream by itself. No
 * fence is ever taken to have finished because another has, so a wrong order can only delay reuse.
 *
 * A poll that finds a fence finished is paid for by that fence. One that finds it pending is a
 * miss, and misses are rationed. A sweep polls every stream until it misses. A fence is overtaken
 * when one that was added later finishes before it.
 */
#ifndef TDMA_CORE_FENCE_H
#define TDMA_CORE_FENCE_H

#include "core/buffer.h"

struct tdma_fence_condition {
	bool (*done)(void *context);	/* NULL for a descriptor */
	void *context;
	bool ordered;			/* if so, @done and @stream name its stream */
	uint64_t stream;		/* or the caller's descriptor */
};

/* These need the lock. */

/* Returns 0, -ENOMEM, or the error from duplicating the descriptor. It sets no message. */
int tdma_fence_add(struct tdma_buffer *buffer, const struct tdma_fence_condition *condition);
/* Counts a call, and returns whether it should sweep. Such sweeps cost each call O(1) misses. */
bool tdma_fences_sweep_is_due(struct tdma_allocator *a);
/* The same for a free after the close. The last one always sweeps, as no other call will come. */
bool tdma_fences_sweep_is_due_after_close(struct tdma_allocator *a);
/* Whether the fences with serials up to @serial have all finished. */
bool tdma_fences_finished(const struct tdma_allocator *a, uint64_t serial);
/* In a forked child: treats every fence as finished, since the work is the parent's. */
void tdma_fences_finish_all(struct tdma_allocator *a);

/*
 * These need it too, but drop it while they poll. They poll, oldest first, until @retry returns
 * true, and return whether it did. @retry runs with the lock held, and the lock is never dropped
 * after its last call. It must not grow the heap. With no fence pending they just return false.
 */

/* Before the heap grows for a request of @span bytes. It may overlook a finished fence. */
bool tdma_fences_reclaim_some(struct tdma_allocator *a, size_t span, bool (*retry)(void *context),
			      void *context);
/* Before an allocation fails. It overlooks none. */
bool tdma_fences_reclaim_all(struct tdma_allocator *a, bool (*retry)(void *context), void *context);

/* These must be called without it. */

/*
 * Sweeps, and frees the memory that the finished fences held. A closed allocator may be unused
 * afterwards; see tdma_destroy_if_unused().
 */
void tdma_fences_poll(struct tdma_allocator *a);
/* The same, unless a poll is running. */
void tdma_fences_try_poll(struct tdma_allocator *a);

#endif /* TDMA_CORE_FENCE_H */
