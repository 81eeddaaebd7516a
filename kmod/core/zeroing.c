// SPDX-License-Identifier: GPL-2.0-only
/*
 * Zeroing dirty granules, without the pool's lock. A granule's dirty bit is set when it
 * becomes free, and cleared under the slot's bit in pool->zeroing by whoever zeroes it: a
 * worker, or an allocation that gets there first. A granule is granted only once its bit is
 * clear, so a worker never zeroes one that is in use. It leaves its slot only under that
 * lock too, and with its bit cleared, so a worker never zeroes one that has gone.
 *
 * A free starts the first worker, and each that finds a backlog starts the next. A worker
 * sleeps while another task wants its processor.
 */
#include <linux/delay.h>
#include <linux/highmem.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>
#include <linux/wait_bit.h>

#include "compat.h"
#include "core/zeroing.h"

/* Another worker starts for each so many dirty granules. */
#define TDMA_BACKLOG_PER_ZEROER	4

/* The first sleep is for a task that runs briefly. They double for one that stays. */
#define TDMA_SHORTEST_SLEEP_US	50U
#define TDMA_LONGEST_SLEEP_US	6400U

bool tdma_zeroing_trylock(struct tdma_pool *pool, u32 slot)
{
	return !test_and_set_bit_lock(slot, pool->zeroing);
}

static void tdma_zeroing_unlock(struct tdma_pool *pool, u32 slot)
{
	clear_and_wake_up_bit(slot % BITS_PER_LONG, &pool->zeroing[BIT_WORD(slot)]);
}

/* Until the slot's lock is free. Another may take it again at once. */
void tdma_zeroing_wait(struct tdma_pool *pool, u32 slot)
{
	lockdep_assert_not_held(&pool->lock);

	wait_on_bit(&pool->zeroing[BIT_WORD(slot)], slot % BITS_PER_LONG, TASK_UNINTERRUPTIBLE);
}

/* Returns whether the granule was dirty. */
bool tdma_zeroing_forget_and_unlock(struct tdma_pool *pool, u32 slot)
{
	bool dirty = test_and_clear_bit(slot, pool->dirty);

	if (dirty)
		atomic_dec(&pool->nr_dirty);
	tdma_zeroing_unlock(pool, slot);
	return dirty;
}

static void tdma_zero_and_unlock(struct tdma_pool *pool, u32 slot)
{
	struct folio *folio;
	unsigned int i;

	/* The granule may be in use, and then become dirty at any moment. Leave its bit alone. */
	if (!test_bit_acquire(slot, pool->dirty)) {
		tdma_zeroing_unlock(pool, slot);
		return;
	}
	folio = tdma_region_folio(&pool->region, slot);
	/* Touching a poisoned page could be fatal, and its granule is never granted. */
	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (!PageHWPoison(folio_page(folio, i)))
			clear_highpage(folio_page(folio, i));
	/* Otherwise arm64 would keep the last holder's code in the instruction cache. */
	flush_dcache_folio(folio);
	tdma_zeroing_forget_and_unlock(pool, slot);
}

/* Returns how long to sleep the next time. */
static unsigned int tdma_give_way(unsigned int sleep_us)
{
	cond_resched();
	if (single_task_running())
		return TDMA_SHORTEST_SLEEP_US;
	usleep_range(sleep_us, 2 * sleep_us);
	return min(2 * sleep_us, TDMA_LONGEST_SLEEP_US);
}

static void tdma_zeroing_queue(struct tdma_pool *pool, unsigned int index)
{
	if (index < READ_ONCE(pool->nr_zeroers) &&
	    (!index || atomic_read(&pool->nr_dirty) > index * TDMA_BACKLOG_PER_ZEROER))
		queue_work_node(pool->region.node, system_dfl_wq, &pool->zeroers[index].work);
}

static void tdma_zeroing_worker(struct work_struct *work)
{
	struct tdma_zeroer *zeroer = container_of(work, struct tdma_zeroer, work);
	unsigned int sleep_us = TDMA_SHORTEST_SLEEP_US;
	struct tdma_pool *pool = zeroer->pool;
	unsigned long slot;

	for_each_set_bit(slot, pool->dirty, READ_ONCE(pool->end)) {
		if (!READ_ONCE(pool->nr_zeroers))
			return;
		tdma_zeroing_queue(pool, zeroer - pool->zeroers + 1);
		sleep_us = tdma_give_way(sleep_us);
		/* Others skip a slot that is locked, so look again after unlocking it. */
		while (test_bit(slot, pool->dirty) && tdma_zeroing_trylock(pool, slot))
			tdma_zero_and_unlock(pool, slot);
	}
}

/* All of a new pool is dirty, because its memory still has its previous contents. */
void tdma_zeroing_start(struct tdma_pool *pool)
{
	unsigned int cpus = nr_cpus_node(pool->region.node) ?: num_online_cpus(), i;

	for (i = 0; i < TDMA_MAX_ZEROERS; i++) {
		INIT_WORK(&pool->zeroers[i].work, tdma_zeroing_worker);
		pool->zeroers[i].pool = pool;
	}
	pool->nr_zeroers = min_t(unsigned int, cpus, TDMA_MAX_ZEROERS);
	bitmap_set(pool->dirty, 0, pool->size);
	atomic_set(&pool->nr_dirty, pool->size);
	tdma_zeroing_queue(pool, 0);
}

/* For a pool that is being destroyed. Each worker starts only the next, so go in that order. */
void tdma_zeroing_stop(struct tdma_pool *pool)
{
	unsigned int i;

	WRITE_ONCE(pool->nr_zeroers, 0);
	for (i = 0; i < TDMA_MAX_ZEROERS; i++)
		cancel_work_sync(&pool->zeroers[i].work);
}

/* Mark a granule that has just become free, or just entered its slot, as dirty. */
void tdma_zero_later(struct tdma_pool *pool, u32 slot)
{
	lockdep_assert_held(&pool->lock);

	/*
	 * After an aborted allocation, a worker may be zeroing this granule now, and
	 * will clear the bit. That is safe, because nobody has written to it since.
	 * Otherwise the bit is clear, and setting it also publishes the slot's folio.
	 */
	if (!test_and_set_bit(slot, pool->dirty))
		atomic_inc(&pool->nr_dirty);
	tdma_zeroing_queue(pool, 0);
}

/* Zero what is still dirty in a pending run. The workers go up, so go down to share the work. */
int tdma_zero_now(struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot = tdma_run_end(run);

	while (slot-- > run.first) {
		if (fatal_signal_pending(current))
			return -EINTR;
		while (!tdma_zeroing_trylock(pool, slot))
			tdma_zeroing_wait(pool, slot);
		tdma_zero_and_unlock(pool, slot);
		cond_resched();
	}
	return 0;
}
