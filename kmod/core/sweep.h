/* SPDX-License-Identifier: GPL-2.0-only */
/* Giving a pool's excess back to the system. Each call takes pool->lock itself. */
#ifndef TDMA_SWEEP_H
#define TDMA_SWEEP_H

#include "core/pool.h"

/* These return how many granules the system got. */
u32 tdma_sweep_free(struct tdma_pool *pool, u32 wanted);
u32 tdma_sweep_for_operator(struct tdma_pool *pool, const struct tdma_spec *spec);
u32 tdma_sweep_for_reclaim(struct tdma_pool *pool, u32 wanted);
u32 tdma_sweep_for_oom(struct tdma_pool *pool);

void tdma_sweep_stale_later(struct tdma_pool *pool);
void tdma_sweep_start(struct tdma_pool *pool);
void tdma_sweep_stop(struct tdma_pool *pool);

#endif /* TDMA_SWEEP_H */
