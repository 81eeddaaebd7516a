// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocating and freeing runs for a holder. An allocation has two steps. Preparing
 * finds a run, makes it pending and zeroes it. The caller then does whatever else can
 * fail, such as replying to userspace, and commits or aborts. So a holder never owns
 * a run that it was not told about.
 *
 * The search tries, in order: free granules, quarantined ones that are no longer
 * pinned, idle ones, and waiting. In a scattered pool an absent slot counts as free,
 * and is filled once it is pending.
 */
#include <linux/delay.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/granule.h"
#include "core/low_memory.h"
#include "core/quarantine.h"
#include "core/quota_reclaim.h"
#include "core/reclaim.h"
#include "core/supply.h"
#include "core/sweep.h"
#include "core/trace.h"
#include "core/zeroing.h"
#include "mem/spare.h"

/* Userspace marks granules idle without waking anybody, so a waiter polls this often. */
#define TDMA_WAIT_POLL_MS	20

/* Asking the system for memory that it lacks is costly, so that is tried less often. */
#define TDMA_GROW_POLL_MS	200

static int tdma_find_free(const struct tdma_holder *holder, const struct tdma_request *request,
			  struct tdma_run *run)
{
	const struct tdma_pool *pool = holder->pool;

	lockdep_assert_held(&pool->lock);

	if (request->count > tdma_pool_limit(pool))
		return -ENOMEM;
	if (!tdma_account_has_room(holder->account, request->count, request->credit))
		return -EDQUOT;
	if (!tdma_supply_could_reach(pool, request->count))
		return -ENOMEM;
	*run = (struct tdma_run){ request->first, request->count };
	if (request->fixed)
		return tdma_buddy_is_free(&pool->buddy, run->first, run->count) ? 0 : -EBUSY;
	if (run->count > tdma_pool_available(pool))
		return -ENOMEM;
	if (request->in_pieces)
		run->count = min(run->count, tdma_buddy_longest(&pool->buddy));
	if (tdma_buddy_find(&pool->preferred, run->count, request->align, &run->first) ||
	    tdma_buddy_find(&pool->buddy, run->count, request->align, &run->first))
		return 0;
	/* The absent slots that were counted as free are no memory if the system has none. */
	if (run->count > pool->count[TDMA_GRANULE_FREE] + tdma_spare_granules(pool->region.node))
		return -ENOMEM;
	return -ENOSPC;
}

/* On success the run is charged for. Another pool may take a cgroup's room at any time. */
static int tdma_find_and_charge(struct tdma_holder *holder, const struct tdma_request *request,
				struct tdma_run *run)
{
	int err = tdma_find_free(holder, request, run);

	if (!err && !tdma_account_try_charge(holder->account, run->count, request->credit))
		return -EDQUOT;
	return err;
}

/* Take idle granules, for a request that failed with @err. Returns whether to search again. */
static bool tdma_make_room(struct tdma_holder *holder, const struct tdma_request *request, int err)
{
	struct tdma_pool *pool = holder->pool;

	if (!tdma_supply_could_reach(pool, request->count) || fatal_signal_pending(current))
		return false;
	if (err == -EDQUOT)
		return tdma_quota_reclaim(holder->account, request->count, request->credit);
	if (request->in_pieces)
		return request->count > tdma_pool_available(pool) &&
		       tdma_reclaim_any(pool, request->count - tdma_pool_available(pool));
	return tdma_reclaim(pool, request);
}

static int tdma_find_or_reclaim(struct tdma_holder *holder, const struct tdma_request *request,
				struct tdma_run *run)
{
	int err = tdma_find_and_charge(holder, request, run);

	if (!err || request->free_only)
		return err;

	tdma_quarantine_free_unpinned(holder->pool);
	/*
	 * An idle granule may turn out to be pinned, and go to quarantine. Each round takes
	 * some idle granules from their holders, so the loop ends.
	 */
	do {
		err = tdma_find_and_charge(holder, request, run);
	} while (err && tdma_make_room(holder, request, err));
	return err;
}

/* Would the request succeed if nothing were allocated? */
static bool tdma_could_ever_fit(const struct tdma_holder *holder,
				const struct tdma_request *request)
{
	return tdma_request_could_fit(holder->pool, request) &&
	       tdma_account_could_ever_hold(holder->account, request->count);
}

/* Drop the pool's lock, sleep until woken or for at most @ms, and take the lock again. */
static int tdma_wait_unlocked(struct tdma_pool *pool, s64 ms)
{
	DEFINE_WAIT(wait);

	lockdep_assert_held(&pool->lock);

	prepare_to_wait(&pool->waiters, &wait, TASK_INTERRUPTIBLE);
	mutex_unlock(&pool->lock);
	schedule_timeout(msecs_to_jiffies(min_t(s64, ms, TDMA_WAIT_POLL_MS)));
	finish_wait(&pool->waiters, &wait);
	mutex_lock(&pool->lock);
	return signal_pending(current) ? -EINTR : 0;
}

static int tdma_find_reclaim_or_wait(struct tdma_holder *holder,
				     const struct tdma_request *request, ktime_t start,
				     struct tdma_run *run)
{
	struct tdma_pool *pool = holder->pool;

	for (;;) {
		int err = tdma_find_or_reclaim(holder, request, run);
		/* Not jiffies: in a virtual machine they can lag, and then end a wait early. */
		s64 waited_ms = ktime_ms_delta(ktime_get(), start);

		if (!err || !tdma_could_ever_fit(holder, request))
			return err;
		if (waited_ms < request->timeout_ms) {
			if (tdma_wait_unlocked(pool, request->timeout_ms - waited_ms))
				return -EINTR;
		} else if (request->free_only || !tdma_quarantine_worth_waiting(pool, waited_ms) ||
			   tdma_wait_unlocked(pool, 1)) {
			/* The caller did not ask to wait, so a signal is not its error. */
			return err;
		}
	}
}

/* Count and log a failure. This is for a caller whose requests were quiet, too. It breathes. */
void tdma_alloc_report_failure(struct tdma_holder *holder, const struct tdma_request *request,
			       int err, ktime_t start)
{
	tdma_holders_count_idle(holder->pool);
	holder->pool->failures++;
	trace_tdma_alloc_failed(holder, request, err);
	tdma_events_log_failure(holder, request, err, start);
}

/* Find a run and make it pending, or report why there is none. */
static int tdma_take_or_report(struct tdma_holder *holder, const struct tdma_request *request,
			       ktime_t start, struct tdma_run *run)
{
	struct tdma_pool *pool = holder->pool;
	int err;

	if (mutex_lock_killable(&pool->lock))
		return -EINTR;
	err = tdma_find_reclaim_or_wait(holder, request, start, run);
	if (!err) {
		tdma_run_take(holder, *run);
		tdma_low_memory_update(pool, run->count);
		tdma_supply_keep_ahead(pool);
	} else if (err != -EINTR) {
		if (!request->quiet)
			tdma_alloc_report_failure(holder, request, err, start);
		if (request->timeout_ms && tdma_could_ever_fit(holder, request))
			err = -ETIMEDOUT;
	}
	tdma_holder_assert_valid(holder);
	mutex_unlock(&pool->lock);
	return err;
}

static bool tdma_run_poisoned(const struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot;

	for (slot = run.first; slot < tdma_run_end(run); slot++) {
		if (tdma_region_poisoned(&pool->region, slot))
			return true;
		cond_resched();
	}
	return false;
}

/* The system cannot spare what a scattered pool has to grow by. Returns 0 to try again. */
static int tdma_wait_for_system_or_report(struct tdma_holder *holder,
					  const struct tdma_request *request, ktime_t start)
{
	s64 left_ms = request->timeout_ms - ktime_ms_delta(ktime_get(), start);

	if (left_ms > 0)
		return msleep_interruptible(min_t(s64, left_ms, TDMA_GROW_POLL_MS)) ? -EINTR : 0;
	if (!request->quiet) {
		mutex_lock(&holder->pool->lock);
		tdma_alloc_report_failure(holder, request, -ENOMEM, start);
		mutex_unlock(&holder->pool->lock);
	}
	return request->timeout_ms ? -ETIMEDOUT : -ENOMEM;
}

/* Fill and zero a pending run, or abort it. -EAGAIN means that it had a poisoned page. */
static int tdma_ready_or_abort(struct tdma_holder *holder, struct tdma_run run, bool reclaim)
{
	struct tdma_pool *pool = holder->pool;
	u32 grown;
	int err = tdma_supply_run(pool, run, reclaim, &grown);

	/* A free page may have had a memory error (hwpoison). Aborting retires its granule. */
	if (!err)
		err = tdma_run_poisoned(pool, run) ? -EAGAIN : tdma_zero_now(pool, run);
	if (err) {
		tdma_alloc_abort(holder, run);
		tdma_sweep_free(pool, grown);
	}
	return err;
}

/* On success, @run is pending and zeroed, and the caller must commit or abort it. */
int tdma_alloc_prepare(struct tdma_holder *holder, const struct tdma_request *request,
		       struct tdma_run *run)
{
	ktime_t start = ktime_get();
	int err;

	for (;;) {
		err = tdma_take_or_report(holder, request, start, run);
		if (err)
			return err;
		err = tdma_ready_or_abort(holder, *run, !request->free_only);
		if (err == -ENOMEM)
			err = tdma_wait_for_system_or_report(holder, request, start) ?: -EAGAIN;
		if (err != -EAGAIN)
			return err;
	}
}

/* Grant a prepared run at granule @index of the holder. A client's indexes are the slots. */
void tdma_alloc_commit(struct tdma_holder *holder, struct tdma_run run, u32 index)
{
	struct tdma_pool *pool = holder->pool;

	mutex_lock(&pool->lock);
	tdma_run_grant(holder, run, index);
	pool->allocations++;
	tdma_holder_assert_valid(holder);
	mutex_unlock(&pool->lock);
}

void tdma_alloc_abort(struct tdma_holder *holder, struct tdma_run run)
{
	mutex_lock(&holder->pool->lock);
	tdma_run_give_back(holder, run);
	tdma_holder_assert_valid(holder);
	mutex_unlock(&holder->pool->lock);
}

/* Fails with -ENOENT, and frees nothing, unless the holder owns all of @run. */
int tdma_free_run(struct tdma_holder *holder, struct tdma_run run)
{
	struct tdma_pool *pool = holder->pool;
	bool owned;

	mutex_lock(&pool->lock);
	owned = tdma_run_owned(holder, run);
	if (owned)
		tdma_run_revoke(holder, run);
	tdma_holder_assert_valid(holder);
	mutex_unlock(&pool->lock);
	return owned ? 0 : -ENOENT;
}
