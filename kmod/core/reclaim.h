/* SPDX-License-Identifier: GPL-2.0-only */
/* Taking idle granules back from their holders. Every call needs pool->lock. */
#ifndef TDMA_RECLAIM_H
#define TDMA_RECLAIM_H

#include "core/request.h"

bool tdma_available_or_reclaimable(const struct tdma_pool *pool, u32 slot);
bool tdma_reclaim_slot(struct tdma_pool *pool, u32 slot);
bool tdma_reclaim_slot_nowait(struct tdma_pool *pool, u32 slot);

/* These breathe. */
bool tdma_reclaim(struct tdma_pool *pool, const struct tdma_request *request);
bool tdma_reclaim_any(struct tdma_pool *pool, u32 count);

#endif /* TDMA_RECLAIM_H */
