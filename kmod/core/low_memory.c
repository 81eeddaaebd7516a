// SPDX-License-Identifier: GPL-2.0-only
/*
 * Noticing that a pool is low on memory. It is low when less than 1/8 of it is free
 * or idle, and has recovered once 1/4 is. One event is logged each time that it
 * becomes low. A scattered pool is measured by its max, and its room to grow is free.
 */
#include "core/events.h"
#include "core/low_memory.h"

#define TDMA_LOW_FRACTION	8
#define TDMA_RECOVERED_FRACTION	4

/* Counting idle granules visits each client, so a worker does it and no allocation waits. */
#define TDMA_LOW_CHECK_DELAY	(HZ / 10)

static void tdma_low_memory_worker(struct work_struct *work)
{
	struct tdma_pool *pool = container_of(work, struct tdma_pool, low_memory_work.work);
	u32 available;

	mutex_lock(&pool->lock);
	tdma_holders_count_idle(pool);
	available = tdma_pool_available(pool) + pool->idle;
	if (available * TDMA_RECOVERED_FRACTION >= tdma_pool_limit(pool)) {
		pool->low_memory = false;
	} else if (available * TDMA_LOW_FRACTION < tdma_pool_limit(pool) && !pool->low_memory) {
		pool->low_memory = true;
		tdma_events_log_low_memory(pool);
	}
	mutex_unlock(&pool->lock);
}

/* Call after an allocation has taken @taken free granules. */
void tdma_low_memory_update(struct tdma_pool *pool, u32 taken)
{
	u32 free = tdma_pool_available(pool);

	lockdep_assert_held(&pool->lock);

	/* Frees do not call here, so this is where an earlier recovery is noticed. */
	if ((free + taken) * TDMA_RECOVERED_FRACTION >= tdma_pool_limit(pool))
		pool->low_memory = false;
	if (free * TDMA_RECOVERED_FRACTION < tdma_pool_limit(pool))
		schedule_delayed_work(&pool->low_memory_work, TDMA_LOW_CHECK_DELAY);
}

void tdma_low_memory_start(struct tdma_pool *pool)
{
	INIT_DELAYED_WORK(&pool->low_memory_work, tdma_low_memory_worker);
}

void tdma_low_memory_stop(struct tdma_pool *pool)
{
	cancel_delayed_work_sync(&pool->low_memory_work);
}
