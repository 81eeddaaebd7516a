/* SPDX-License-Identifier: GPL-2.0-only */
/* Adding granules to a pool. The first call and the last need pool->lock. */
#ifndef TDMA_SUPPLY_H
#define TDMA_SUPPLY_H

#include "core/pool.h"

bool tdma_supply_could_reach(const struct tdma_pool *pool, u64 count);
int tdma_supply_run(struct tdma_pool *pool, struct tdma_run run, bool reclaim, u32 *grown);
int tdma_supply_grow(struct tdma_pool *pool, const struct tdma_spec *spec);
void tdma_supply_start(struct tdma_pool *pool);
void tdma_supply_stop(struct tdma_pool *pool);

void tdma_supply_keep_ahead(struct tdma_pool *pool);

#endif /* TDMA_SUPPLY_H */
