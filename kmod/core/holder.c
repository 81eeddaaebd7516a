// SPDX-License-Identifier: GPL-2.0-only
/*
 * What all kinds of holder have in common. A holder is initialised, registered with
 * its pool, granted granules, unregistered once it has none, and then destroyed.
 */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "core/holder.h"

/* The current process is the holder's creator. @mapping and @idle_bitmap stay the caller's. */
void tdma_holder_init(struct tdma_holder *holder, enum tdma_holder_kind kind,
		      struct tdma_pool *pool, struct address_space *mapping,
		      unsigned long *idle_bitmap)
{
	*holder = (struct tdma_holder){
		.kind = kind,
		.pool = tdma_pool_get(pool),
		.mapping = mapping,
		.idle_bitmap = idle_bitmap,
		.pid = get_pid(task_tgid(current)),
	};
	INIT_LIST_HEAD(&holder->granules);
	get_task_comm(holder->comm, current->group_leader);
}

/* This may put the pool's last reference, after which its lock must not be touched. */
void tdma_holder_destroy(struct tdma_holder *holder)
{
	lockdep_assert_not_held(&holder->pool->lock);

	put_pid(holder->pid);
	tdma_pool_put(holder->pool);
}

/* Whether every thread of its creator has exited, even if it is still a zombie. */
bool tdma_holder_creator_gone(const struct tdma_holder *holder)
{
	struct task_struct *task;
	bool gone;

	rcu_read_lock();
	task = pid_task(holder->pid, PIDTYPE_TGID);
	gone = !task || !atomic_read(&task->signal->live);
	rcu_read_unlock();
	return gone;
}

/* All zeroes for a client. Only anonymous files are on one of the kernel's own mounts. */
struct tdma_file_id tdma_holder_file_id(const struct tdma_holder *holder)
{
	const struct inode *inode = holder->mapping->host;

	if (holder->kind != TDMA_HOLDER_FILE)
		return (struct tdma_file_id){};
	return (struct tdma_file_id){
		.dev = inode->i_sb->s_dev,
		.ino = inode->i_ino,
		.anonymous = inode->i_sb->s_flags & SB_KERNMOUNT,
	};
}

/* Give the holder an id and an account. It is charged as @payer is, or else to the caller. */
int tdma_holder_register(struct tdma_holder *holder, const struct tdma_account *payer)
{
	struct tdma_pool *pool = holder->pool;

	lockdep_assert_held(&pool->lock);

	if (pool->dying)
		return -ENXIO;
	holder->account = tdma_account_create(pool, payer);
	if (IS_ERR(holder->account))
		return PTR_ERR(holder->account);
	if (xa_alloc_cyclic(&pool->holders, &holder->id, holder, xa_limit_31b,
			    &pool->next_holder_id, TDMA_LOCKED_GFP) < 0) {
		tdma_account_put(holder->account);
		return -ENOMEM;
	}
	pool->nr_holders++;
	if (holder->kind == TDMA_HOLDER_FILE) {
		pool->nr_files++;
	} else {
		xa_set_mark(&pool->holders, holder->id, TDMA_MARK_CLIENT);
		holder->account->user->nr_clients++;
	}
	return 0;
}

/* No granule may point to the holder any more: see tdma_granules_revoke_all(). */
void tdma_holder_unregister(struct tdma_holder *holder)
{
	struct tdma_pool *pool = holder->pool;

	tdma_holder_assert_valid(holder);
	VM_WARN_ON_ONCE(memchr_inv(holder->count, 0, sizeof(holder->count)));

	xa_erase(&pool->holders, holder->id);
	pool->nr_holders--;
	if (holder->kind == TDMA_HOLDER_FILE)
		pool->nr_files--;
	else
		holder->account->user->nr_clients--;
	tdma_account_put(holder->account);
}

/* The granule in @slot has become the holder's, or is so in a new state. */
void tdma_holder_count_in(struct tdma_holder *holder, u32 slot)
{
	struct tdma_granule *granule = &holder->pool->granules[slot];

	holder->count[granule->state]++;
	list_add_tail(&granule->link, &holder->granules);
	if (granule->idle_bitmap)
		__set_bit(granule->index, holder->owned);
}

/* Undo tdma_holder_count_in(), before the granule changes. */
void tdma_holder_count_out(struct tdma_holder *holder, u32 slot)
{
	struct tdma_granule *granule = &holder->pool->granules[slot];

	holder->count[granule->state]--;
	list_del(&granule->link);
	if (granule->idle_bitmap)
		__clear_bit(granule->index, holder->owned);
}

/* Only a hint. It reads a word for each 64 slots, up to the holder's last. */
u32 tdma_holder_count_idle(const struct tdma_holder *holder)
{
	u32 left = holder->owned ? holder->count[TDMA_GRANULE_OWNED] : 0;
	u32 idle = 0, word;

	lockdep_assert_held(&holder->pool->lock);

	for (word = 0; left; word++) {
		if (!holder->owned[word])
			continue;
		left -= hweight_long(holder->owned[word]);
		idle += hweight_long(holder->owned[word] & READ_ONCE(holder->idle_bitmap[word]));
	}
	return idle;
}

/* Bring pool->idle up to date. This breathes. */
void tdma_holders_count_idle(struct tdma_pool *pool)
{
	u32 batch = clamp_val(TDMA_READ_BATCH / BITS_TO_LONGS(pool->end ?: 1), 1, BITS_PER_LONG);
	struct tdma_holder *holder;
	u32 idle = 0, done = 0;
	unsigned long id;

	xa_for_each_marked(&pool->holders, id, holder, TDMA_MARK_CLIENT) {
		idle += tdma_holder_count_idle(holder);
		tdma_pool_breathe(pool, ++done, batch);
	}
	pool->idle = idle;
}

/*
 * Unmap granules from every process that maps this holder. They must be
 * consecutive in the holder as well as in the pool.
 */
void tdma_holder_unmap(struct tdma_holder *holder, struct tdma_run run)
{
	const struct tdma_granule *first = &holder->pool->granules[run.first];

	lockdep_assert_held(&holder->pool->lock);
	VM_WARN_ON_ONCE(first[run.count - 1].index != first->index + run.count - 1);

	unmap_mapping_range(holder->mapping, tdma_bytes(first->index), tdma_bytes(run.count), true);
}

static void tdma_holder_assert_granule_valid(const struct tdma_holder *holder, u32 slot)
{
	const struct tdma_granule *granule = &holder->pool->granules[slot];
	struct folio *folio = tdma_region_folio(&holder->pool->region, slot);
	bool owned = granule->state == TDMA_GRANULE_OWNED;

	WARN_ON_ONCE(granule->account != holder->account);
	WARN_ON_ONCE(owned && granule->idle_bitmap != holder->idle_bitmap);
	WARN_ON_ONCE(owned && folio->index != granule->index * TDMA_GRANULE_PAGES);
	WARN_ON_ONCE(holder->owned && test_bit(slot, holder->owned) != owned);
	WARN_ON_ONCE(folio && folio->mapping != (owned ? holder->mapping : NULL));
}

/* Checks the holder's account and pool too. */
void tdma_holder_assert_valid(const struct tdma_holder *holder)
{
	struct tdma_pool *pool = holder->pool;
	u32 count[TDMA_GRANULE_STATES] = {};
	u32 slot;

	lockdep_assert_held(&pool->lock);
	if (!IS_ENABLED(CONFIG_DEBUG_VM))
		return;

	for (slot = 0; slot < pool->end; slot++) {
		if (pool->granules[slot].holder != holder)
			continue;
		tdma_holder_assert_granule_valid(holder, slot);
		count[pool->granules[slot].state]++;
	}
	WARN_ON_ONCE(xa_load(&pool->holders, holder->id) != holder);
	WARN_ON_ONCE(memcmp(holder->count, count, sizeof(count)));
	tdma_account_assert_valid(holder->account);
	tdma_pool_assert_valid(pool);
}
