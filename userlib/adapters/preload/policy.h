/* SPDX-License-Identifier: MIT */
/* Which requests belong in the pool. */
#ifndef TDMA_PRELOAD_POLICY_H
#define TDMA_PRELOAD_POLICY_H

#include "next.h"

/* $TDMA_MIN_SIZE. It is 0 until policy_init(), so that the first request takes a slow path. */
extern INTERNAL size_t min_size;

static inline bool is_small(size_t size)
{
	return __builtin_expect(size < min_size, 1);
}

/* Returns whether next may be called. It exits if $TDMA_MIN_SIZE is not a size. */
bool policy_init(void);

/* @caller is the return address of the request. */
bool belongs_in_pool(size_t size, const void *caller);

#endif /* TDMA_PRELOAD_POLICY_H */
