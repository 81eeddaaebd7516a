/* SPDX-License-Identifier: MIT */
#ifndef TDMA_API_FENCE_H
#define TDMA_API_FENCE_H

#include "core/allocator.h"

/* For an allocator that may be closed, and kept only by its fences. It takes the lock. */
void tdma_poll_and_destroy_if_unused(struct tdma_allocator *a);

#endif /* TDMA_API_FENCE_H */
