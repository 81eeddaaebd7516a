// SPDX-License-Identifier: GPL-2.0-only
/*
 * Answering a client's request for memory. An allocation is prepared first and
 * committed last, so that the client never owns a run that it was not told of.
 */
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "core/account.h"
#include "core/alloc.h"
#include "core/client.h"
#include "core/events.h"
#include "core/reclaim.h"
#include "core/pool.h"
#include "core/quarantine.h"
#include "core/zeroing.h"
#include "core/trace.h"

/* Setting an idle bit wakes nobody, so a waiter looks again this often. */
#define TDMA_WAIT_POLL_MS	20

static int tdma_find_free(struct tdma_client *client, const struct tdma_request *request,
			  u32 *first)
{
	struct tdma_account *account = client->account;
	struct tdma_pool *pool = client->pool;

	if (request->count > pool->region.granules)
		return -ENOMEM;
	if (tdma_bytes(account->charged + request->count) > tdma_account_quota(account))
		return -EDQUOT;
	if (request->fixed) {
		*first = request->first;
		return tdma_buddy_is_free(&pool->buddy, *first, request->count) ? 0 : -EBUSY;
	}
	if (tdma_buddy_find(&pool->buddy, request->count, request->align, first))
		return 0;
	return request->count > pool->count[TDMA_GRANULE_FREE] ? -ENOMEM : -ENOSPC;
}

/* Try each run that suits the request, lowest first, until @obstacle returns the run's end. */
static bool tdma_try_runs(struct tdma_pool *pool, const struct tdma_request *request,
			  u32 (*obstacle)(struct tdma_pool *pool, u32 first, u32 end))
{
	u64 limit = request->fixed ? request->first + request->count : pool->region.granules;
	u64 first = tdma_buddy_align_up(&pool->buddy, request->first, request->align);

	while (first + request->count <= limit) {
		u32 in_the_way = obstacle(pool, first, first + request->count);

		if (in_the_way == first + request->count)
			return true;
		first = tdma_buddy_align_up(&pool->buddy, in_the_way + 1, request->align);
	}
	return false;
}

static int tdma_find_or_reclaim(struct tdma_client *client, const struct tdma_request *request,
				u32 *first)
{
	int err = tdma_find_free(client, request, first);

	if (!err || request->only_try)
		return err;

	/* What is reclaimed may prove to be pinned. Each round takes some, so this ends. */
	tdma_quarantine_scan(client->pool);
	do {
		err = tdma_find_free(client, request, first);
	} while (err && err != -EDQUOT &&
		 tdma_try_runs(client->pool, request, tdma_idle_clear_run));
	return err;
}

static u32 tdma_next_retired(struct tdma_pool *pool, u32 index, u32 end)
{
	if (!pool->count[TDMA_GRANULE_RETIRED])
		return end;
	while (index < end && pool->granules[index].state != TDMA_GRANULE_RETIRED)
		index++;
	return index;
}

/* Would the request succeed, were nothing allocated? */
static bool tdma_could_ever_fit(struct tdma_client *client, const struct tdma_request *request)
{
	return tdma_try_runs(client->pool, request, tdma_next_retired) &&
	       tdma_bytes(request->count) <= tdma_account_quota(client->account);
}

/* Drop the pool's lock until something may have changed. */
static int tdma_wait(struct tdma_pool *pool, s64 ms)
{
	DEFINE_WAIT(wait);

	prepare_to_wait(&pool->waiters, &wait, TASK_INTERRUPTIBLE);
	mutex_unlock(&pool->lock);
	schedule_timeout(msecs_to_jiffies(min_t(s64, ms, TDMA_WAIT_POLL_MS)));
	finish_wait(&pool->waiters, &wait);
	mutex_lock(&pool->lock);
	return signal_pending(current) ? -EINTR : 0;
}

static int tdma_find_or_wait(struct tdma_client *client, const struct tdma_request *request,
			     ktime_t start, u32 *first)
{
	struct tdma_pool *pool = client->pool;

	for (;;) {
		int err = tdma_find_or_reclaim(client, request, first);
		/* Not jiffies: in a virtual machine they can lag, and then end a wait early. */
		s64 waited_ms = ktime_ms_delta(ktime_get(), start);

		if (!err || !tdma_could_ever_fit(client, request))
			return err;
		if (waited_ms < request->timeout_ms) {
			if (tdma_wait(pool, request->timeout_ms - waited_ms))
				return -EINTR;
		} else if (request->only_try || !tdma_quarantine_is_fresh(pool, waited_ms) ||
			   tdma_wait(pool, 1)) {
			return err;
		}
	}
}

static int tdma_promise(struct tdma_client *client, const struct tdma_request *request,
			ktime_t start, struct tdma_run *run)
{
	struct tdma_pool *pool = client->pool;
	int err;

	if (mutex_lock_killable(&pool->lock))
		return -EINTR;
	err = tdma_find_or_wait(client, request, start, &run->first);
	if (!err) {
		run->count = request->count;
		tdma_run_promise(client, *run);
		tdma_events_note_promise(pool, *run);
	} else if (err != -EINTR) {
		if (!request->quiet) {
			pool->failures++;
			trace_tdma_alloc_failed(client, request, err);
			tdma_events_note_failure(client, request, err, start);
		}
		if (request->timeout_ms && tdma_could_ever_fit(client, request))
			err = -ETIMEDOUT;
	}
	mutex_unlock(&pool->lock);
	return err;
}

static bool tdma_run_poisoned(struct tdma_pool *pool, struct tdma_run run)
{
	u32 i;

	for (i = run.first; i < tdma_run_end(run); i++) {
		if (tdma_region_poisoned(&pool->region, i))
			return true;
		cond_resched();
	}
	return false;
}

/* Set aside a zeroed run, which the caller must then commit or abort. */
int tdma_alloc_prepare(struct tdma_client *client, const struct tdma_request *request,
		       struct tdma_run *run)
{
	ktime_t start = ktime_get();
	int err;

	/* A page may have gone bad while free. Aborting retires its granule. */
	while (!(err = tdma_promise(client, request, start, run)) &&
	       tdma_run_poisoned(client->pool, *run))
		tdma_alloc_abort(client, *run);
	if (err)
		return err;

	err = tdma_scrub_now(client->pool, *run);
	if (err)
		tdma_alloc_abort(client, *run);
	return err;
}

void tdma_alloc_commit(struct tdma_client *client, struct tdma_run run)
{
	struct tdma_pool *pool = client->pool;

	mutex_lock(&pool->lock);
	tdma_run_grant(client, run);
	pool->allocations++;
	mutex_unlock(&pool->lock);
}

void tdma_alloc_abort(struct tdma_client *client, struct tdma_run run)
{
	mutex_lock(&client->pool->lock);
	tdma_run_withdraw(client->pool, run);
	mutex_unlock(&client->pool->lock);
}

int tdma_alloc_free(struct tdma_client *client, struct tdma_run run)
{
	struct tdma_pool *pool = client->pool;
	bool owned;

	mutex_lock(&pool->lock);
	owned = tdma_run_owned(client, run);
	if (owned)
		tdma_run_revoke(client, run);
	mutex_unlock(&pool->lock);
	return owned ? 0 : -ENOENT;
}
