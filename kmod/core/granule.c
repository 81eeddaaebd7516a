// SPDX-License-Identifier: GPL-2.0-only
/*
 * The changes in a granule's state:
 *
 *        take           grant         revoke
 *   FREE ----> PENDING ------> OWNED -------> [EXPORTED] -> [QUARANTINED] -> FREE
 *     ^           |
 *     +-----------+ give back
 *
 * A revoked granule is EXPORTED while a dma-buf uses it, and then QUARANTINED while
 * anything has a reference to its folio; usually it skips both. A granule with a
 * poisoned page becomes RETIRED instead of FREE.
 */
#include <linux/pagemap.h>

#include "compat.h"
#include "core/granule.h"
#include "core/trace.h"
#include "core/zeroing.h"

/* The only place where a granule's state or holder changes, and so the counts of each. */
static void tdma_granule_set(struct tdma_pool *pool, u32 slot, enum tdma_granule_state state,
			     struct tdma_holder *holder)
{
	struct tdma_granule *granule = &pool->granules[slot];

	lockdep_assert_held(&pool->lock);

	pool->count[granule->state]--;
	pool->file_granules -= tdma_granule_in_file(granule);
	if (granule->holder)
		granule->holder->count[granule->state]--;

	granule->state = state;
	granule->holder = holder;
	granule->idle_bitmap = state == TDMA_GRANULE_OWNED ? holder->idle_bitmap : NULL;

	pool->count[state]++;
	pool->file_granules += tdma_granule_in_file(granule);
	if (holder)
		holder->count[state]++;
	pool->peak_used = max(pool->peak_used, tdma_pool_used(pool));
}

/*
 * Let faults in one address space map the granule, or with NULL, no faults. A fault
 * holds the folio lock until its page table entry is in place, so an unmap that
 * follows this call misses no entry. A shared futex is keyed by the same two fields.
 */
static void tdma_granule_set_mapping(struct tdma_pool *pool, u32 slot,
				     struct address_space *mapping)
{
	struct folio *folio = tdma_region_folio(&pool->region, slot);

	folio_lock(folio);
	/* A fault maps a folio with one PMD only if its index is its offset in the file. */
	if (mapping)
		folio->index = pool->granules[slot].index * TDMA_GRANULE_PAGES;
	WRITE_ONCE(folio->mapping, mapping);
	folio_unlock(folio);
	cond_resched();
}

static void tdma_granule_free_or_retire(struct tdma_pool *pool, u32 slot)
{
	struct tdma_granule *granule = &pool->granules[slot];

	if (tdma_region_poisoned(&pool->region, slot)) {
		tdma_granule_set(pool, slot, TDMA_GRANULE_RETIRED, NULL);
	} else {
		tdma_granule_set(pool, slot, TDMA_GRANULE_FREE, NULL);
		tdma_buddy_give(&pool->buddy, slot, 1);
		tdma_buddy_give(&pool->preferred, slot, 1);
		tdma_zero_later(pool, slot);
	}
	tdma_account_put_charge(granule->account);
	granule->account = NULL;
	wake_up_all(&pool->waiters);
	cond_resched();
}

/* The work item is quarantine.c's, which polls until the granule can be freed. */
static void tdma_granule_quarantine(struct tdma_pool *pool, u32 slot)
{
	struct tdma_granule *granule = &pool->granules[slot];

	tdma_granule_set(pool, slot, TDMA_GRANULE_QUARANTINED, granule->holder);
	granule->quarantined_at = jiffies ?: 1;
	pool->last_quarantined = jiffies;
	mod_delayed_work(system_dfl_wq, &pool->quarantine_work, 0);
}

/* Free a revoked granule if nothing uses it. Otherwise, leave it exported or quarantined. */
void tdma_granule_free_or_defer(struct tdma_pool *pool, u32 slot)
{
	struct folio *folio = tdma_region_folio(&pool->region, slot);
	struct tdma_granule *granule = &pool->granules[slot];

	lockdep_assert_held(&pool->lock);
	VM_WARN_ON_ONCE(folio->mapping);

	if (granule->exports) {
		tdma_granule_set(pool, slot, TDMA_GRANULE_EXPORTED, granule->holder);
	} else if (folio_ref_count(folio) == 1) {
		/* The last user wrote before its folio_put(). Order the zeroing after both. */
		smp_mb();
		tdma_granule_free_or_retire(pool, slot);
	} else if (granule->state != TDMA_GRANULE_QUARANTINED) {
		tdma_granule_quarantine(pool, slot);
	}
}

static bool tdma_run_is(const struct tdma_pool *pool, struct tdma_run run,
			enum tdma_granule_state state, const struct tdma_holder *holder)
{
	u32 slot;

	lockdep_assert_held(&pool->lock);

	for (slot = run.first; slot < tdma_run_end(run); slot++)
		if (pool->granules[slot].state != state || pool->granules[slot].holder != holder)
			return false;
	return true;
}

bool tdma_run_owned(const struct tdma_holder *holder, struct tdma_run run)
{
	return tdma_run_is(holder->pool, run, TDMA_GRANULE_OWNED, holder);
}

/* Make a free run pending, so that it can be zeroed without the lock. It is already charged. */
void tdma_run_take(struct tdma_holder *holder, struct tdma_run run)
{
	struct tdma_pool *pool = holder->pool;
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_run_is(pool, run, TDMA_GRANULE_FREE, NULL));

	tdma_buddy_take(&pool->buddy, run.first, run.count);
	tdma_buddy_take(&pool->preferred, run.first, run.count);
	for (slot = run.first; slot < tdma_run_end(run); slot++) {
		pool->granules[slot].account = holder->account;
		tdma_granule_set(pool, slot, TDMA_GRANULE_PENDING, holder);
	}
}

/* Undo tdma_run_take(). */
void tdma_run_give_back(struct tdma_holder *holder, struct tdma_run run)
{
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_run_is(holder->pool, run, TDMA_GRANULE_PENDING, holder));

	for (slot = run.first; slot < tdma_run_end(run); slot++)
		tdma_granule_free_or_retire(holder->pool, slot);
}

/* Make a pending, zeroed run the holder's own, at granule offset @index in the holder. */
void tdma_run_grant(struct tdma_holder *holder, struct tdma_run run, u32 index)
{
	struct tdma_pool *pool = holder->pool;
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_run_is(pool, run, TDMA_GRANULE_PENDING, holder));

	trace_tdma_alloc(holder, &run);
	for (slot = run.first; slot < tdma_run_end(run); slot++, index++) {
		if (holder->idle_bitmap)
			clear_bit(index, holder->idle_bitmap);
		pool->granules[slot].index = index;
		tdma_granule_set(pool, slot, TDMA_GRANULE_OWNED, holder);
		tdma_granule_set_mapping(pool, slot, holder->mapping);
	}
}

/* Put an owned run, which nothing maps, at granule offset @index in its holder. */
void tdma_run_reindex(struct tdma_holder *holder, struct tdma_run run, u32 index)
{
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_run_owned(holder, run) || holder->idle_bitmap);

	for (slot = run.first; slot < tdma_run_end(run); slot++, index++) {
		holder->pool->granules[slot].index = index;
		tdma_granule_set_mapping(holder->pool, slot, holder->mapping);
	}
}

/* Take a run from the holder that owns it, unmap it, and free what nothing else uses. */
void tdma_run_revoke(struct tdma_holder *holder, struct tdma_run run)
{
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_run_owned(holder, run));

	trace_tdma_free(holder, &run);
	for (slot = run.first; slot < tdma_run_end(run); slot++)
		tdma_granule_set_mapping(holder->pool, slot, NULL);
	tdma_holder_unmap(holder, run);
	for (slot = run.first; slot < tdma_run_end(run); slot++)
		tdma_granule_free_or_defer(holder->pool, slot);
}

/* Count a new dma-buf of an owned run. */
void tdma_run_get_export(struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot;

	lockdep_assert_held(&pool->lock);

	for (slot = run.first; slot < tdma_run_end(run); slot++)
		pool->granules[slot].exports++;
}

/* The last put of a revoked granule frees or quarantines it. */
void tdma_run_put_export(struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot;

	lockdep_assert_held(&pool->lock);

	for (slot = run.first; slot < tdma_run_end(run); slot++) {
		struct tdma_granule *granule = &pool->granules[slot];

		if (!--granule->exports && granule->state == TDMA_GRANULE_EXPORTED)
			tdma_granule_free_or_defer(pool, slot);
	}
}

/*
 * For a holder that is going away: revoke all that it owns, and clear the pointers
 * to it in its exported and quarantined granules, which stay charged to its account.
 */
void tdma_granules_revoke_all(struct tdma_holder *holder)
{
	u32 left = holder->count[TDMA_GRANULE_OWNED] + holder->count[TDMA_GRANULE_EXPORTED] +
		   holder->count[TDMA_GRANULE_QUARANTINED];
	struct tdma_pool *pool = holder->pool;
	u32 slot;

	lockdep_assert_held(&pool->lock);
	VM_WARN_ON_ONCE(holder->count[TDMA_GRANULE_PENDING]);

	for (slot = 0; slot < pool->nr_slots && left; slot++) {
		struct tdma_granule *granule = &pool->granules[slot];

		if (granule->holder != holder)
			continue;
		left--;
		if (granule->state == TDMA_GRANULE_OWNED)
			tdma_run_revoke(holder, (struct tdma_run){ slot, 1 });
		tdma_granule_set(pool, slot, granule->state, NULL);
	}
}
