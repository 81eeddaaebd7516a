/* SPDX-License-Identifier: GPL-2.0-only */
/* Zeroing dirty granules. */
#ifndef TDMA_ZEROING_H
#define TDMA_ZEROING_H

#include "core/pool.h"

void tdma_zeroing_start(struct tdma_pool *pool);
void tdma_zeroing_stop(struct tdma_pool *pool);
void tdma_zero_later(struct tdma_pool *pool, u32 slot);
int tdma_zero_now(struct tdma_pool *pool, struct tdma_run run);

/* For taking a free granule out of its slot. The first two need pool->lock. */
bool tdma_zeroing_trylock(struct tdma_pool *pool, u32 slot);
bool tdma_zeroing_forget_and_unlock(struct tdma_pool *pool, u32 slot);
void tdma_zeroing_wait(struct tdma_pool *pool, u32 slot);

#endif /* TDMA_ZEROING_H */
