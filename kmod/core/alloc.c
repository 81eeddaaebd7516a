// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocating and freeing runs for a holder. An allocation has two steps. Preparing
 * finds a run, makes it pending and zeroes it. The caller then does whatever else can
 * fail, such as replying to userspace, and commits or aborts. So a holder never owns
 * a run that it was not told about.
 *
 * The search tries, in order: free granules, quarantined ones that are no longer
 * pinned, idle ones, and waiting.
 */
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/granule.h"
#include "core/low_memory.h"
#include "core/quarantine.h"
#include "core/quota_reclaim.h"
#include "core/reclaim.h"
#include "core/trace.h"
#include "core/zeroing.h"

/* Userspace marks granules idle without waking anybody, so a waiter polls this often. */
#define TDMA_WAIT_POLL_MS	20

static int tdma_find_free(const struct tdma_holder *holder, const struct tdma_request *request,
			  u32 *first)
{
	const struct tdma_pool *pool = holder->pool;

	lockdep_assert_held(&pool->lock);

	if (request->count > pool->capacity)
		return -ENOMEM;
	if (!tdma_account_has_room(holder->account, request->count, request->credit))
		return -EDQUOT;
	if (request->fixed) {
		*first = request->first;
		return tdma_buddy_is_free(&pool->buddy, *first, request->count) ? 0 : -EBUSY;
	}
	if (tdma_buddy_find(&pool->preferred, request->count, request->align, first) ||
	    tdma_buddy_find(&pool->buddy, request->count, request->align, first))
		return 0;
	return request->count > pool->count[TDMA_GRANULE_FREE] ? -ENOMEM : -ENOSPC;
}

static int tdma_find_and_charge(struct tdma_holder *holder, const struct tdma_request *request,
				u32 *first)
{
	int err = tdma_find_free(holder, request, first);

	if (err)
		return err;
	return tdma_account_try_charge(holder->account, request->count, request->credit) ?
	       0 : -EDQUOT;
}

static int tdma_find_or_reclaim(struct tdma_holder *holder, const struct tdma_request *request,
				u32 *first)
{
	int err = tdma_find_and_charge(holder, request, first);

	if (!err || request->free_only)
		return err;

	tdma_quarantine_free_unpinned(holder->pool);
	/*
	 * An idle granule may turn out to be pinned, and go to quarantine. Each round takes
	 * some idle granules from their holders, so the loop ends.
	 */
	do {
		err = tdma_find_and_charge(holder, request, first);
	} while (err && (err == -EDQUOT ?
			 tdma_quota_reclaim(holder->account, request->count, request->credit) :
			 tdma_reclaim(holder->pool, request)));
	return err;
}

/* Returns the end of @run if none of it is retired. */
static u32 tdma_first_retired(const struct tdma_pool *pool, struct tdma_run run)
{
	u32 slot = run.first;

	if (!pool->count[TDMA_GRANULE_RETIRED])
		return tdma_run_end(run);
	while (slot < tdma_run_end(run) && pool->granules[slot].state != TDMA_GRANULE_RETIRED)
		slot++;
	return slot;
}

/* Would the request succeed if nothing were allocated? */
static bool tdma_could_ever_fit(const struct tdma_holder *holder,
				const struct tdma_request *request)
{
	struct tdma_run run;

	return tdma_request_find_run(holder->pool, request, 0, tdma_first_retired, &run) &&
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
				     const struct tdma_request *request, ktime_t start, u32 *first)
{
	struct tdma_pool *pool = holder->pool;

	for (;;) {
		int err = tdma_find_or_reclaim(holder, request, first);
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

/* Count and log a failure. This is for a caller whose requests were quiet, too. */
void tdma_alloc_report_failure(struct tdma_holder *holder, const struct tdma_request *request,
			       int err, ktime_t start)
{
	lockdep_assert_held(&holder->pool->lock);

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
	err = tdma_find_reclaim_or_wait(holder, request, start, &run->first);
	if (!err) {
		run->count = request->count;
		tdma_run_take(holder, *run);
		tdma_low_memory_update(pool, run->count);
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

/* On success, @run is pending and zeroed, and the caller must commit or abort it. */
int tdma_alloc_prepare(struct tdma_holder *holder, const struct tdma_request *request,
		       struct tdma_run *run)
{
	ktime_t start = ktime_get();
	int err;

	/* A free page may have had a memory error (hwpoison). Aborting retires its granule. */
	while (!(err = tdma_take_or_report(holder, request, start, run)) &&
	       tdma_run_poisoned(holder->pool, *run))
		tdma_alloc_abort(holder, *run);
	if (err)
		return err;

	err = tdma_zero_now(holder->pool, *run);
	if (err)
		tdma_alloc_abort(holder, *run);
	return err;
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
