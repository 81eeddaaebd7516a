/* SPDX-License-Identifier: MIT */
#ifndef TDMA_FENCE_H
#define TDMA_FENCE_H

#include "core/allocator.h"

/* Asks each fence once, and recycles what they let go. The lock must not be held. */
void tdma_fences_poll(struct tdma_allocator *a);
/* In a forked child: the fences are the parent's to finish. */
void tdma_fences_forget(struct tdma_allocator *a);

#endif /* TDMA_FENCE_H */
