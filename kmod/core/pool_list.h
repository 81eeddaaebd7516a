/* SPDX-License-Identifier: GPL-2.0-only */
/* The list of pools, and finding them by id. */
#ifndef TDMA_POOL_LIST_H
#define TDMA_POOL_LIST_H

#include "core/pool.h"

/* The list takes over the caller's reference, and removing gives it back. */
void tdma_pools_add(struct tdma_pool *pool);
void tdma_pools_remove(struct tdma_pool *pool);

/* Each returns a reference, for the caller to put, or NULL if there is no such pool. */
struct tdma_pool *tdma_pools_get_first(u32 first_id, u32 last_id);
struct tdma_pool *tdma_pools_put_and_get_next(struct tdma_pool *pool);

static inline struct tdma_pool *tdma_pools_get_by_id(u32 id)
{
	return tdma_pools_get_first(id, id);
}

#endif /* TDMA_POOL_LIST_H */
