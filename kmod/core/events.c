// SPDX-License-Identifier: GPL-2.0-only
/*
 * The log of recent events: failed allocations, low memory and long quarantines.
 * Listeners are told only that there is a new one, and read it from the log. That
 * way each reader can be shown its own events, in its own namespaces, which a
 * multicast cannot do, and an operator can ask afterwards. None goes to the
 * kernel's log.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "core/events.h"

#define TDMA_EVENTS_KEPT	512
/* So that a job which fails in a loop does not push out everybody else's events. */
#define TDMA_EVENTS_PER_USER	128
#define TDMA_EVENTS_OF_BUSY_JOB	32

LIST_HEAD(tdma_event_log);
DEFINE_MUTEX(tdma_event_lock);	/* protects the log and tdma_last_sequence */
static u64 tdma_last_sequence;
static BLOCKING_NOTIFIER_HEAD(tdma_event_listeners);

static void tdma_event_put_cgroups(struct tdma_event *event)
{
	kernfs_put(event->cgroup);
	kernfs_put(event->exceeded.cgroup);
}

static void tdma_event_drop(struct tdma_event *event)
{
	lockdep_assert_held(&tdma_event_lock);

	list_del(&event->link);
	put_pid(event->pid);
	tdma_event_put_cgroups(event);
	kfree(event);
}

/* Make room for @new. A user who is at the limit loses their own oldest, or a busy job its own. */
static void tdma_events_drop_oldest_if_full(const struct tdma_event *new)
{
	struct tdma_event *event, *users_oldest = NULL, *jobs_oldest = NULL;
	unsigned int all = 0, users = 0, jobs = 0;

	lockdep_assert_held(&tdma_event_lock);

	list_for_each_entry(event, &tdma_event_log, link) {
		all++;
		if (!uid_eq(event->uid, new->uid))
			continue;
		if (!users++)
			users_oldest = event;
		if (event->cgroup == new->cgroup && !jobs++)
			jobs_oldest = event;
	}
	VM_WARN_ON_ONCE(all > TDMA_EVENTS_KEPT || users > TDMA_EVENTS_PER_USER);
	if (users >= TDMA_EVENTS_PER_USER)
		tdma_event_drop(jobs >= TDMA_EVENTS_OF_BUSY_JOB ? jobs_oldest : users_oldest);
	else if (all >= TDMA_EVENTS_KEPT)
		tdma_event_drop(list_first_entry(&tdma_event_log, struct tdma_event, link));
}

static void tdma_event_set_holder(struct tdma_event *draft, const struct tdma_holder *holder)
{
	draft->holder_id = holder->id;
	draft->file = tdma_holder_file_id(holder);
	/* A file's creator may be long gone, and is not who saw the error. */
	if (holder->kind == TDMA_HOLDER_FILE && draft->type == TDMA_EVENT_ALLOC_FAILED) {
		draft->pid = task_tgid(current);
		get_task_comm(draft->comm, current->group_leader);
	} else {
		draft->pid = holder->pid;
		strscpy(draft->comm, holder->comm, sizeof(draft->comm));
	}
}

/*
 * Complete @draft and log a copy, which takes over its references to cgroups. If that
 * allocation fails, readers see a gap in the sequence.
 */
static void tdma_events_log(struct tdma_pool *pool, const struct tdma_holder *holder,
			    struct tdma_event *draft)
{
	struct tdma_event *event;

	lockdep_assert_held(&pool->lock);

	draft->pool_id = pool->id;
	tdma_pool_read_stats(pool, &draft->stats);
	if (holder)
		tdma_event_set_holder(draft, holder);
	event = kmemdup(draft, sizeof(*draft), TDMA_LOCKED_GFP);
	if (!event)
		tdma_event_put_cgroups(draft);

	mutex_lock(&tdma_event_lock);
	tdma_last_sequence++;
	if (event) {
		event->sequence = tdma_last_sequence;
		event->time_ns = ktime_get_real_ns();
		get_pid(event->pid);
		tdma_events_drop_oldest_if_full(event);
		list_add_tail(&event->link, &tdma_event_log);
	}
	mutex_unlock(&tdma_event_lock);
	blocking_notifier_call_chain(&tdma_event_listeners, 0, NULL);
}

/* @start is when the request was made. */
void tdma_events_log_failure(struct tdma_holder *holder, const struct tdma_request *request,
			     int err, ktime_t start)
{
	const struct tdma_account *account = holder->account;
	struct tdma_event draft = {
		.type = TDMA_EVENT_ALLOC_FAILED,
		.uid = account->uid,
		.cgroup = tdma_member_get_cgroup(&account->member),
		.request = *request,
		.error = err,
		.waited_ms = ktime_ms_delta(ktime_get(), start),
		.charged_bytes = tdma_bytes(account->user->charged),
		.quota_bytes = tdma_user_quota(account->user),
	};

	if (err == -EDQUOT)
		tdma_account_read_quota(account, request->count, request->credit, &draft.exceeded);
	tdma_events_log(holder->pool, holder, &draft);
}

void tdma_events_log_low_memory(struct tdma_pool *pool)
{
	struct tdma_event draft = { .type = TDMA_EVENT_MEMORY_LOW, .uid = INVALID_UID };

	tdma_events_log(pool, NULL, &draft);
}

/* All of @run has the same account and the same holder, which may be NULL. */
void tdma_events_log_quarantine(struct tdma_pool *pool, struct tdma_run run)
{
	const struct tdma_granule *first = &pool->granules[run.first];
	struct tdma_event draft = {
		.type = TDMA_EVENT_QUARANTINE,
		.uid = first->account->uid,
		.cgroup = tdma_member_get_cgroup(&first->account->member),
		.run = run,
	};

	tdma_events_log(pool, first->holder, &draft);
}

int tdma_events_register_listener(struct notifier_block *listener)
{
	return blocking_notifier_chain_register(&tdma_event_listeners, listener);
}

/* Also waits for calls that are in progress. */
void tdma_events_unregister_listener(struct notifier_block *listener)
{
	blocking_notifier_chain_unregister(&tdma_event_listeners, listener);
}

void tdma_events_clear(void)
{
	struct tdma_event *event, *next;

	mutex_lock(&tdma_event_lock);
	list_for_each_entry_safe(event, next, &tdma_event_log, link)
		tdma_event_drop(event);
	mutex_unlock(&tdma_event_lock);
}
