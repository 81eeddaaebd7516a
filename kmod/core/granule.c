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
 * poisoned page becomes RETIRED instead of FREE. Only a FREE one leaves its slot, which
 * is then ABSENT. In a scattered pool, an ABSENT slot can be taken as a FREE one is.
 */
#include <linux/pagemap.h>

#include "compat.h"
#include "core/granule.h"
#include "core/trace.h"
#include "core/zeroing.h"

/* So many granules are granted or revoked in one hold of the pool's lock. */
#define TDMA_RUN_BATCH	16U

/* The only place where a granule's state or holder changes, and so the counts of each. */
static void tdma_granule_set(struct tdma_pool *pool, u32 slot, enum tdma_granule_state state,
			     struct tdma_holder *holder)
{
	struct tdma_granule *granule = &pool->granules[slot];

	lockdep_assert_held(&pool->lock);

	pool->count[granule->state]--;
	pool->file_granules -= tdma_granule_in_file(granule);
	if (granule->holder)
		tdma_holder_count_out(granule->holder, slot);

	granule->state = state;
	granule->holder = holder;
	granule->idle_bitmap = state == TDMA_GRANULE_OWNED ? holder->idle_bitmap : NULL;

	pool->count[state]++;
	pool->file_granules += tdma_granule_in_file(granule);
	if (holder)
		tdma_holder_count_in(holder, slot);
	__assign_bit(slot, pool->present, state != TDMA_GRANULE_ABSENT);
	__assign_bit(slot, pool->quarantined, state == TDMA_GRANULE_QUARANTINED);
	if (slot >= pool->end)
		WRITE_ONCE(pool->end, slot + 1);
	tdma_pool_recount(pool);
}

static void tdma_granule_set_free(struct tdma_pool *pool, u32 slot)
{
	tdma_granule_set(pool, slot, TDMA_GRANULE_FREE, NULL);
	pool->granules[slot].since = jiffies;
	tdma_buddy_give(&pool->buddy, slot, 1);
	tdma_buddy_give(&pool->preferred, slot, 1);
}

/* Put a granule from the system in an absent slot. */
void tdma_granule_add(struct tdma_pool *pool, u32 slot, struct folio *folio, bool dirty)
{
	VM_WARN_ON_ONCE(pool->granules[slot].state != TDMA_GRANULE_ABSENT);

	tdma_region_set(&pool->region, slot, folio);
	tdma_granule_set_free(pool, slot);
	if (dirty)
		tdma_zero_later(pool, slot);
	wake_up_all(&pool->waiters);
}

/*
 * Take a free granule out of its slot, and return its folio. Returns NULL if it is being
 * zeroed: the caller may then drop the pool's lock, tdma_zeroing_wait() and try again.
 */
struct folio *tdma_granule_remove(struct tdma_pool *pool, u32 slot, bool *dirty)
{
	struct folio *folio = tdma_region_folio(&pool->region, slot);

	VM_WARN_ON_ONCE(pool->granules[slot].state != TDMA_GRANULE_FREE);

	if (!tdma_zeroing_trylock(pool, slot))
		return NULL;
	*dirty = tdma_zeroing_forget_and_unlock(pool, slot);
	tdma_region_set(&pool->region, slot, NULL);
	tdma_granule_set(pool, slot, TDMA_GRANULE_ABSENT, NULL);
	tdma_buddy_take(&pool->preferred, slot, 1);
	if (!tdma_pool_scattered(pool))
		tdma_buddy_take(&pool->buddy, slot, 1);
	return folio;
}

void tdma_granule_fill_pending(struct tdma_pool *pool, u32 slot, struct folio *folio, bool dirty)
{
	VM_WARN_ON_ONCE(pool->granules[slot].state != TDMA_GRANULE_PENDING ||
			tdma_region_folio(&pool->region, slot));

	tdma_region_set(&pool->region, slot, folio);
	pool->unfilled--;
	tdma_pool_recount(pool);
	if (dirty)
		tdma_zero_later(pool, slot);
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

	if (!tdma_region_folio(&pool->region, slot)) {
		pool->unfilled--;
		tdma_granule_set(pool, slot, TDMA_GRANULE_ABSENT, NULL);
		tdma_buddy_give(&pool->buddy, slot, 1);
	} else if (tdma_region_poisoned(&pool->region, slot)) {
		tdma_granule_set(pool, slot, TDMA_GRANULE_RETIRED, NULL);
	} else {
		tdma_granule_set_free(pool, slot);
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
	granule->since = jiffies ?: 1;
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

/* Make an available run pending, to be filled and zeroed without the lock. It is charged for. */
void tdma_run_take(struct tdma_holder *holder, struct tdma_run run)
{
	struct tdma_pool *pool = holder->pool;
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_buddy_is_free(&pool->buddy, run.first, run.count));

	tdma_buddy_take(&pool->buddy, run.first, run.count);
	tdma_buddy_take(&pool->preferred, run.first, run.count);
	for (slot = run.first; slot < tdma_run_end(run); slot++) {
		pool->unfilled += pool->granules[slot].state == TDMA_GRANULE_ABSENT;
		pool->granules[slot].account = holder->account;
		tdma_granule_set(pool, slot, TDMA_GRANULE_PENDING, holder);
	}
}

/* Undo tdma_run_take(), and the charge for it. This breathes. */
void tdma_run_give_back(struct tdma_holder *holder, struct tdma_run run)
{
	u32 i;

	VM_WARN_ON_ONCE(!tdma_run_is(holder->pool, run, TDMA_GRANULE_PENDING, holder));

	for (i = 0; i < run.count; i++) {
		tdma_pool_breathe(holder->pool, i, TDMA_RUN_BATCH);
		tdma_granule_free_or_retire(holder->pool, run.first + i);
	}
}

/* Make a pending, zeroed run the holder's own, at its granule offset @index. This breathes. */
void tdma_run_grant(struct tdma_holder *holder, struct tdma_run run, u32 index)
{
	struct tdma_pool *pool = holder->pool;
	u32 slot;

	VM_WARN_ON_ONCE(!tdma_run_is(pool, run, TDMA_GRANULE_PENDING, holder));

	trace_tdma_alloc(holder, &run);
	holder->last_used = jiffies;
	for (slot = run.first; slot < tdma_run_end(run); slot++, index++) {
		tdma_pool_breathe(pool, slot - run.first, 4 * TDMA_RUN_BATCH);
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

static void tdma_revoke_at_once(struct tdma_holder *holder, struct tdma_run run)
{
	u32 slot;

	for (slot = run.first; slot < tdma_run_end(run); slot++)
		tdma_granule_set_mapping(holder->pool, slot, NULL);
	tdma_holder_unmap(holder, run);
	for (slot = run.first; slot < tdma_run_end(run); slot++)
		tdma_granule_free_or_defer(holder->pool, slot);
}

/*
 * Take a run from the holder that owns it, unmap it, and free what nothing else uses.
 * This breathes in a long run, and skips what the holder loses meanwhile.
 */
void tdma_run_revoke(struct tdma_holder *holder, struct tdma_run run)
{
	struct tdma_run part, one = { .count = 1 };

	VM_WARN_ON_ONCE(!tdma_run_owned(holder, run));

	trace_tdma_free(holder, &run);
	for (part.first = run.first; part.first < tdma_run_end(run); part.first += part.count) {
		tdma_pool_breathe(holder->pool, part.first - run.first, TDMA_RUN_BATCH);
		part.count = min(tdma_run_end(run) - part.first, TDMA_RUN_BATCH);
		if (tdma_run_owned(holder, part)) {
			tdma_revoke_at_once(holder, part);
			continue;
		}
		for (one.first = part.first; one.first < tdma_run_end(part); one.first++)
			if (tdma_run_owned(holder, one))
				tdma_revoke_at_once(holder, one);
	}
}

/* Count a new dma-buf of @slots, unless the holder does not own them all. This breathes. */
bool tdma_granules_get_export(struct tdma_holder *holder, const u32 *slots, u32 count)
{
	struct tdma_pool *pool = holder->pool;
	u32 i;

	pool->nr_exports++;
	for (i = 0; i < count; i++) {
		tdma_pool_breathe(pool, i, TDMA_READ_BATCH);
		if (!tdma_run_owned(holder, (struct tdma_run){ slots[i], 1 })) {
			tdma_granules_put_export(pool, slots, i);
			return false;
		}
		pool->granules[slots[i]].exports++;
	}
	return true;
}

/* The last put of a revoked granule frees or quarantines it. This breathes. */
void tdma_granules_put_export(struct tdma_pool *pool, const u32 *slots, u32 count)
{
	u32 i;

	for (i = 0; i < count; i++) {
		struct tdma_granule *granule = &pool->granules[slots[i]];

		tdma_pool_breathe(pool, i, TDMA_RUN_BATCH);
		if (!--granule->exports && granule->state == TDMA_GRANULE_EXPORTED)
			tdma_granule_free_or_defer(pool, slots[i]);
	}
	pool->nr_exports--;
}

/*
 * For a holder that is going away: revoke all that it owns, and clear the pointers to it in
 * its exported and quarantined granules, which stay charged to its account. This breathes.
 */
void tdma_granules_revoke_all(struct tdma_holder *holder)
{
	struct tdma_pool *pool = holder->pool;
	u32 done = 0;

	lockdep_assert_held(&pool->lock);
	VM_WARN_ON_ONCE(holder->count[TDMA_GRANULE_PENDING]);

	while (!list_empty(&holder->granules)) {
		struct tdma_granule *granule = list_first_entry(&holder->granules,
								struct tdma_granule, link);
		u32 slot = granule - pool->granules;

		if (granule->state == TDMA_GRANULE_OWNED)
			tdma_run_revoke(holder, (struct tdma_run){ slot, 1 });
		if (granule->holder)
			tdma_granule_set(pool, slot, granule->state, NULL);
		tdma_pool_breathe(pool, ++done, TDMA_FREE_BATCH);
	}
}
