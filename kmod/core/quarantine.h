/* SPDX-License-Identifier: GPL-2.0-only */
/* Watching freed granules that are still pinned. */
#ifndef TDMA_QUARANTINE_H
#define TDMA_QUARANTINE_H

#include <linux/types.h>

struct tdma_pool;

void tdma_quarantine_start(struct tdma_pool *pool);
void tdma_quarantine_stop(struct tdma_pool *pool);
void tdma_quarantine_admit(struct tdma_pool *pool, u32 index);
void tdma_quarantine_scan(struct tdma_pool *pool);
bool tdma_quarantine_is_fresh(struct tdma_pool *pool, s64 waited_ms);

#endif /* TDMA_QUARANTINE_H */
