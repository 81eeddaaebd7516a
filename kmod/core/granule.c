// SPDX-License-Identifier: GPL-2.0-only
/* Each change in a granule's state, with the counters that follow it. */
#include <linux/pagemap.h>

#include "abi/window.h"
#include "core/account.h"
#include "core/client.h"
#include "core/pool.h"
#include "core/quarantine.h"
#include "core/zeroing.h"
#include "core/trace.h"

static void tdma_set_state(struct tdma_pool *pool, u32 index, enum tdma_granule_state state)
{
	struct tdma_granule *granule = &pool->granules[index];

	lockdep_assert_held(&pool->lock);

	pool->count[granule->state]--;
	pool->count[state]++;
	if (granule->client) {
		granule->client->count[granule->state]--;
		granule->client->count[state]++;
	}
	granule->state = state;
}

/*
 * Let one client's faults map the granule, or nobody's. A fault holds the folio
 * lock until its page table entry is in place, so an unmap after this misses
 * none. The mapping is also what keys a shared futex in the granule.
 */
static void tdma_set_mapping(struct tdma_pool *pool, u32 index, struct address_space *mapping)
{
	struct folio *folio = tdma_region_folio(&pool->region, index);

	folio_lock(folio);
	WRITE_ONCE(folio->mapping, mapping);
	folio_unlock(folio);
	cond_resched();
}

static void tdma_recycle(struct tdma_pool *pool, u32 index)
{
	struct tdma_granule *granule = &pool->granules[index];

	if (tdma_region_poisoned(&pool->region, index)) {
		tdma_set_state(pool, index, TDMA_GRANULE_RETIRED);
	} else {
		tdma_set_state(pool, index, TDMA_GRANULE_FREE);
		tdma_buddy_give(&pool->buddy, index, 1);
		tdma_scrub_later(pool, index);
	}
	tdma_account_uncharge(granule->account);
	granule->account = NULL;
	granule->client = NULL;
	wake_up_all(&pool->waiters);
	cond_resched();
}

/* Move a granule that nobody owns as far towards free as its other holders allow. */
void tdma_granule_settle(struct tdma_pool *pool, u32 index)
{
	struct tdma_granule *granule = &pool->granules[index];

	if (granule->exports) {
		tdma_set_state(pool, index, TDMA_GRANULE_EXPORTED);
	} else if (folio_ref_count(tdma_region_folio(&pool->region, index)) == 1) {
		/* The last holder's writes come before its put; zeroing must come after both. */
		smp_mb();
		tdma_recycle(pool, index);
	} else if (granule->state != TDMA_GRANULE_QUARANTINED) {
		tdma_set_state(pool, index, TDMA_GRANULE_QUARANTINED);
		tdma_quarantine_admit(pool, index);
	}
}

bool tdma_run_owned(const struct tdma_client *client, struct tdma_run run)
{
	const struct tdma_granule *granules = client->pool->granules;
	u32 i;

	lockdep_assert_held(&client->pool->lock);

	for (i = run.first; i < tdma_run_end(run); i++)
		if (granules[i].state != TDMA_GRANULE_OWNED || granules[i].client != client)
			return false;
	return true;
}

/* Set a free run aside, so that it can be zeroed without the pool's lock. */
void tdma_run_promise(struct tdma_client *client, struct tdma_run run)
{
	struct tdma_pool *pool = client->pool;
	u32 i;

	tdma_buddy_take(&pool->buddy, run.first, run.count);
	tdma_account_charge(client->account, run.count);
	for (i = run.first; i < tdma_run_end(run); i++) {
		pool->granules[i].client = client;
		pool->granules[i].account = client->account;
		tdma_set_state(pool, i, TDMA_GRANULE_PROMISED);
	}
	pool->peak_used = max(pool->peak_used, tdma_pool_used(pool));
}

/* Undo a promise. */
void tdma_run_withdraw(struct tdma_pool *pool, struct tdma_run run)
{
	u32 i;

	for (i = run.first; i < tdma_run_end(run); i++)
		tdma_recycle(pool, i);
}

/* Keep a promise. The run has been zeroed. */
void tdma_run_grant(struct tdma_client *client, struct tdma_run run)
{
	u32 i;

	trace_tdma_alloc(client, &run);
	for (i = run.first; i < tdma_run_end(run); i++) {
		clear_bit(i, client->idle);
		tdma_set_state(client->pool, i, TDMA_GRANULE_OWNED);
		tdma_set_mapping(client->pool, i, client->inode->i_mapping);
	}
}

/* Take a run from the client that owns it. */
void tdma_run_revoke(struct tdma_client *client, struct tdma_run run)
{
	u32 i;

	trace_tdma_free(client, &run);
	for (i = run.first; i < tdma_run_end(run); i++)
		tdma_set_mapping(client->pool, i, NULL);
	tdma_window_unmap(client, run);
	for (i = run.first; i < tdma_run_end(run); i++)
		tdma_granule_settle(client->pool, i);
}

void tdma_run_export(struct tdma_pool *pool, struct tdma_run run)
{
	u32 i;

	lockdep_assert_held(&pool->lock);

	for (i = run.first; i < tdma_run_end(run); i++)
		pool->granules[i].exports++;
}

void tdma_run_unexport(struct tdma_pool *pool, struct tdma_run run)
{
	u32 i;

	lockdep_assert_held(&pool->lock);

	for (i = run.first; i < tdma_run_end(run); i++) {
		struct tdma_granule *granule = &pool->granules[i];

		if (!--granule->exports && granule->state == TDMA_GRANULE_EXPORTED)
			tdma_granule_settle(pool, i);
	}
}

/* The client is going: take all that it owns, and leave no pointer to it. */
void tdma_granules_disown(struct tdma_client *client)
{
	struct tdma_pool *pool = client->pool;
	u32 i;

	for (i = 0; i < pool->region.granules; i++) {
		if (pool->granules[i].client != client)
			continue;
		if (pool->granules[i].state == TDMA_GRANULE_OWNED)
			tdma_run_revoke(client, (struct tdma_run){ i, 1 });
		pool->granules[i].client = NULL;
	}
}
