/* SPDX-License-Identifier: GPL-2.0-only */
/* Noticing that a pool is low on memory. */
#ifndef TDMA_LOW_MEMORY_H
#define TDMA_LOW_MEMORY_H

#include "core/pool.h"

void tdma_low_memory_start(struct tdma_pool *pool);
void tdma_low_memory_stop(struct tdma_pool *pool);
void tdma_low_memory_update(struct tdma_pool *pool, u32 taken);

#endif /* TDMA_LOW_MEMORY_H */
