// SPDX-License-Identifier: GPL-2.0-only
/*
 * The log of recent events. Keeping them lets each reader be shown its own, in
 * its own namespaces, which a multicast cannot do; it also lets an operator ask
 * after the fact. Nothing here goes to the kernel's log.
 */
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "abi/netlink.h"
#include "core/account.h"
#include "core/events.h"

#define TDMA_EVENTS_KEPT	512
/* So that a job which fails in a loop does not push out everybody else's events. */
#define TDMA_EVENTS_PER_USER	128

/* Counting idle granules takes a scan, which allocations should not wait for. */
#define TDMA_LOW_CHECK_DELAY	(HZ / 10)
#define TDMA_LOW_FRACTION	8
#define TDMA_AMPLE_FRACTION	4

LIST_HEAD(tdma_event_log);
DEFINE_MUTEX(tdma_event_lock);	/* guards the log and the sequence */
static u64 tdma_last_sequence;

static void tdma_event_drop(struct tdma_event *event)
{
	list_del(&event->link);
	put_pid(event->pid);
	kfree(event);
}

static void tdma_events_make_room(kuid_t uid)
{
	struct tdma_event *event, *oldest_own = NULL;
	unsigned int all = 0, own = 0;

	list_for_each_entry(event, &tdma_event_log, link) {
		all++;
		if (uid_eq(event->uid, uid) && !own++)
			oldest_own = event;
	}
	if (own >= TDMA_EVENTS_PER_USER)
		tdma_event_drop(oldest_own);
	else if (all >= TDMA_EVENTS_KEPT)
		tdma_event_drop(list_first_entry(&tdma_event_log, struct tdma_event, link));
}

/* Complete @draft and log a copy. Without memory for one, readers find a gap in the sequence. */
static void tdma_event_add(struct tdma_pool *pool, const struct tdma_client *client,
			   struct tdma_event *draft)
{
	struct tdma_event *event;

	draft->pool = pool->id;
	tdma_pool_read_stats(pool, &draft->stats);
	if (client) {
		draft->client = client->id;
		draft->pid = client->pid;
		strscpy(draft->comm, client->comm, sizeof(draft->comm));
	}
	event = kmemdup(draft, sizeof(*draft), GFP_KERNEL | __GFP_NOWARN);

	mutex_lock(&tdma_event_lock);
	tdma_last_sequence++;
	if (event) {
		event->sequence = tdma_last_sequence;
		event->time_ns = ktime_get_real_ns();
		get_pid(event->pid);
		tdma_events_make_room(event->uid);
		list_add_tail(&event->link, &tdma_event_log);
	}
	mutex_unlock(&tdma_event_lock);
	tdma_netlink_announce();
}

void tdma_events_note_failure(struct tdma_client *client, const struct tdma_request *request,
			      int err, ktime_t asking_since)
{
	struct tdma_event draft = {
		.type = TDMA_EVENT_ALLOC_FAILED,
		.uid = client->account->uid,
		.request = *request,
		.error = -err,
		.waited_ms = ktime_ms_delta(ktime_get(), asking_since),
		.charged_bytes = tdma_bytes(client->account->charged),
		.quota_bytes = tdma_account_quota(client->account),
	};

	tdma_event_add(client->pool, client, &draft);
}

/* All of @run has one holder. */
void tdma_events_note_quarantine(struct tdma_pool *pool, struct tdma_run run)
{
	const struct tdma_granule *first = &pool->granules[run.first];
	struct tdma_event draft = {
		.type = TDMA_EVENT_QUARANTINE,
		.uid = first->account->uid,
		.run = run,
	};

	tdma_event_add(pool, first->client, &draft);
}

static void tdma_check_if_low(struct tdma_pool *pool)
{
	struct tdma_event draft = { .type = TDMA_EVENT_MEMORY_LOW, .uid = INVALID_UID };
	struct tdma_pool_stats stats;
	u64 available;

	tdma_pool_read_stats(pool, &stats);
	available = stats.free_bytes + stats.idle_bytes;
	if (available * TDMA_AMPLE_FRACTION >= stats.total_bytes) {
		pool->low = false;
	} else if (available * TDMA_LOW_FRACTION < stats.total_bytes && !pool->low) {
		pool->low = true;
		tdma_event_add(pool, NULL, &draft);
	}
}

static void tdma_low_worker(struct work_struct *work)
{
	struct tdma_pool *pool;
	unsigned int id;

	for (id = 0; (pool = tdma_pool_by_id(id)); id++) {
		mutex_lock(&pool->lock);
		tdma_check_if_low(pool);
		mutex_unlock(&pool->lock);
	}
}

static DECLARE_DELAYED_WORK(tdma_low_work, tdma_low_worker);

/* @run has just left the free granules. */
void tdma_events_note_promise(struct tdma_pool *pool, struct tdma_run run)
{
	u32 free = pool->count[TDMA_GRANULE_FREE];

	lockdep_assert_held(&pool->lock);

	if ((free + run.count) * TDMA_AMPLE_FRACTION >= pool->region.granules)
		pool->low = false;
	if (free * TDMA_AMPLE_FRACTION < pool->region.granules)
		schedule_delayed_work(&tdma_low_work, TDMA_LOW_CHECK_DELAY);
}

/* At unload, when no client or quarantined granule is left to cause an event. */
void tdma_events_stop(void)
{
	struct tdma_event *event, *next;

	cancel_delayed_work_sync(&tdma_low_work);
	mutex_lock(&tdma_event_lock);
	list_for_each_entry_safe(event, next, &tdma_event_log, link)
		tdma_event_drop(event);
	mutex_unlock(&tdma_event_lock);
}
