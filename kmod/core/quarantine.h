/* SPDX-License-Identifier: GPL-2.0-only */
/* Polling freed granules that are still pinned. */
#ifndef TDMA_QUARANTINE_H
#define TDMA_QUARANTINE_H

#include "core/pool.h"

void tdma_quarantine_start(struct tdma_pool *pool);
void tdma_quarantine_stop(struct tdma_pool *pool);
void tdma_quarantine_free_unpinned(struct tdma_pool *pool);
bool tdma_quarantine_worth_waiting(const struct tdma_pool *pool, s64 waited_ms);

#endif /* TDMA_QUARANTINE_H */
