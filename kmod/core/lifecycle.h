/* SPDX-License-Identifier: GPL-2.0-only */
/* Creating and destroying pools. Callers take turns. */
#ifndef TDMA_LIFECYCLE_H
#define TDMA_LIFECYCLE_H

#include "core/pool.h"

struct tdma_pool *tdma_pool_create(const struct tdma_spec *spec);
int tdma_pool_close(struct tdma_pool *pool, const struct tdma_spec *spec);
void tdma_pool_destroy(struct tdma_pool *pool);

int tdma_pools_create(void);
void tdma_pools_destroy(void);

#endif /* TDMA_LIFECYCLE_H */
