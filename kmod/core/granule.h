/* SPDX-License-Identifier: GPL-2.0-only */
/* The changes in a granule's state. Every function here needs pool->lock. */
#ifndef TDMA_GRANULE_H
#define TDMA_GRANULE_H

#include "core/holder.h"

static inline bool tdma_granule_in_file(const struct tdma_granule *granule)
{
	return (granule->state == TDMA_GRANULE_PENDING || granule->state == TDMA_GRANULE_OWNED) &&
	       granule->holder->kind == TDMA_HOLDER_FILE;
}

bool tdma_run_owned(const struct tdma_holder *holder, struct tdma_run run);
void tdma_run_take(struct tdma_holder *holder, struct tdma_run run);
void tdma_run_give_back(struct tdma_holder *holder, struct tdma_run run);
void tdma_run_grant(struct tdma_holder *holder, struct tdma_run run, u32 index);
void tdma_run_reindex(struct tdma_holder *holder, struct tdma_run run, u32 index);
void tdma_run_revoke(struct tdma_holder *holder, struct tdma_run run);
bool tdma_granules_get_export(struct tdma_holder *holder, const u32 *slots, u32 count);
void tdma_granules_put_export(struct tdma_pool *pool, const u32 *slots, u32 count);
void tdma_granules_revoke_all(struct tdma_holder *holder);
void tdma_granule_free_or_defer(struct tdma_pool *pool, u32 slot);

void tdma_granule_add(struct tdma_pool *pool, u32 slot, struct folio *folio, bool dirty);
struct folio *tdma_granule_remove(struct tdma_pool *pool, u32 slot, bool *dirty);
void tdma_granule_fill_pending(struct tdma_pool *pool, u32 slot, struct folio *folio, bool dirty);

#endif /* TDMA_GRANULE_H */
