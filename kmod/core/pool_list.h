/* SPDX-License-Identifier: GPL-2.0-only */
/* The list of pools: creating them, finding them by id, and destroying them. */
#ifndef TDMA_POOL_LIST_H
#define TDMA_POOL_LIST_H

#include "core/pool.h"

int tdma_pools_create(void);
void tdma_pools_destroy(void);

/* Each returns a reference, for the caller to put, or NULL if there is no such pool. */
struct tdma_pool *tdma_pools_get_first(u32 first_id, u32 last_id);
struct tdma_pool *tdma_pools_put_and_get_next(struct tdma_pool *pool);

static inline struct tdma_pool *tdma_pools_get_by_id(u32 id)
{
	return tdma_pools_get_first(id, id);
}

#endif /* TDMA_POOL_LIST_H */
