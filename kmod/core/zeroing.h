/* SPDX-License-Identifier: GPL-2.0-only */
/* Zeroing dirty granules. */
#ifndef TDMA_SCRUB_H
#define TDMA_SCRUB_H

#include "core/granule.h"

void tdma_scrub_start(struct tdma_pool *pool);
void tdma_scrub_stop(struct tdma_pool *pool);
void tdma_scrub_later(struct tdma_pool *pool, u32 index);
int tdma_scrub_now(struct tdma_pool *pool, struct tdma_run run);

#endif /* TDMA_SCRUB_H */
