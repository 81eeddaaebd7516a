/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A granule's life:
 *
 *   free -> promised -> owned -> (exported) -> (quarantined) -> free, or retired
 *
 * Every function here needs pool->lock.
 */
#ifndef TDMA_GRANULE_H
#define TDMA_GRANULE_H

#include <linux/types.h>

struct tdma_client;
struct tdma_pool;

/**
 * enum tdma_granule_state - Where a granule is in its life.
 * @TDMA_GRANULE_FREE: in the buddy; dirty until it has been zeroed
 * @TDMA_GRANULE_PROMISED: set aside for an allocation that is under way
 * @TDMA_GRANULE_OWNED: its client can map it
 * @TDMA_GRANULE_EXPORTED: freed, but held by a dma-buf
 * @TDMA_GRANULE_QUARANTINED: freed, but something still has a page reference
 * @TDMA_GRANULE_RETIRED: it has a poisoned page, and is never used again
 * @TDMA_GRANULE_STATES: how many states there are
 */
enum tdma_granule_state {
	TDMA_GRANULE_FREE,
	TDMA_GRANULE_PROMISED,
	TDMA_GRANULE_OWNED,
	TDMA_GRANULE_EXPORTED,
	TDMA_GRANULE_QUARANTINED,
	TDMA_GRANULE_RETIRED,
	TDMA_GRANULE_STATES,
};

/**
 * struct tdma_granule - Who holds 2 MiB of a pool.
 * @client: who allocated it, until the granule is free or the client is gone
 * @account: who pays for it, until it is free or retired
 * @exports: how many dma-bufs hold it
 * @state: see enum tdma_granule_state
 * @quarantined_at: in jiffies, until its quarantine is reported as lasting; then 0
 */
struct tdma_granule {
	struct tdma_client *client;
	struct tdma_account *account;
	unsigned int exports;
	enum tdma_granule_state state;
	unsigned long quarantined_at;
};

/* Neighbouring granules of one pool. */
struct tdma_run {
	u32 first;
	u32 count;
};

static inline u32 tdma_run_end(struct tdma_run run)
{
	return run.first + run.count;
}

bool tdma_run_owned(const struct tdma_client *client, struct tdma_run run);
void tdma_run_promise(struct tdma_client *client, struct tdma_run run);
void tdma_run_withdraw(struct tdma_pool *pool, struct tdma_run run);
void tdma_run_grant(struct tdma_client *client, struct tdma_run run);
void tdma_run_revoke(struct tdma_client *client, struct tdma_run run);
void tdma_run_export(struct tdma_pool *pool, struct tdma_run run);
void tdma_run_unexport(struct tdma_pool *pool, struct tdma_run run);
void tdma_granules_disown(struct tdma_client *client);
void tdma_granule_settle(struct tdma_pool *pool, u32 index);

#endif /* TDMA_GRANULE_H */
