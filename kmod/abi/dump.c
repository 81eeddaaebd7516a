// SPDX-License-Identifier: GPL-2.0-only
/*
 * The replies to netlink dumps, as uapi/tdma/netlink.h draws them. They are
 * written in the reader's context, one buffer at a time.
 */
#include <linux/cred.h>

#include "abi/dump.h"
#include "abi/netlink.h"
#include "core/account.h"
#include "core/events.h"
#include "core/reclaim.h"

/* One buffer being filled. Once it is full, the message in hand is left for the next. */
struct tdma_writer {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	struct tdma_dump *dump;
	void *message;
	bool full;
};

static void tdma_put_u32(struct tdma_writer *out, enum tdma_attr attr, u32 value)
{
	out->full = out->full || nla_put_u32(out->skb, attr, value);
}

static void tdma_put_u64(struct tdma_writer *out, enum tdma_attr attr, u64 value)
{
	out->full = out->full || nla_put_u64_64bit(out->skb, attr, value, TDMA_A_PAD);
}

static void tdma_begin_message(struct tdma_writer *out, u32 pool)
{
	const struct nlmsghdr *request = out->cb->nlh;
	const struct genlmsghdr *header = nlmsg_data(request);

	out->message = genlmsg_put(out->skb, NETLINK_CB(out->cb->skb).portid, request->nlmsg_seq,
				   &tdma_family, NLM_F_MULTI, header->cmd);
	out->full = !out->message;
	tdma_put_u32(out, TDMA_A_POOL, pool);
}

/* Say whether the message fitted. */
static bool tdma_end_message(struct tdma_writer *out)
{
	if (out->full)
		genlmsg_cancel(out->skb, out->message);
	else
		genlmsg_end(out->skb, out->message);
	return !out->full;
}

static bool tdma_may_see(const struct tdma_dump *dump, kuid_t uid)
{
	return dump->privileged || uid_eq(dump->uid, uid);
}

static void tdma_put_uid(struct tdma_writer *out, kuid_t uid)
{
	tdma_put_u32(out, TDMA_A_UID, from_kuid_munged(current_user_ns(), uid));
}

/* As in /proc, a container does not learn the names of processes outside it. */
static void tdma_put_client(struct tdma_writer *out, u32 id, struct pid *pid, const char *comm)
{
	pid_t number = pid_vnr(pid);

	tdma_put_u32(out, TDMA_A_CLIENT, id);
	if (number)
		tdma_put_u32(out, TDMA_A_PID, number);
	if (number || out->dump->privileged)
		out->full = out->full || nla_put_string(out->skb, TDMA_A_NAME, comm);
}

static void tdma_put_run(struct tdma_writer *out, struct tdma_run run)
{
	tdma_put_u64(out, TDMA_A_OFFSET, tdma_bytes(run.first));
	tdma_put_u64(out, TDMA_A_LENGTH, tdma_bytes(run.count));
}

static void tdma_put_usage(struct tdma_writer *out, const struct tdma_pool_stats *stats)
{
	tdma_put_u64(out, TDMA_A_TOTAL_BYTES, stats->total_bytes);
	tdma_put_u64(out, TDMA_A_FREE_BYTES, stats->free_bytes);
	tdma_put_u64(out, TDMA_A_USED_BYTES, stats->used_bytes);
	tdma_put_u64(out, TDMA_A_IDLE_BYTES, stats->idle_bytes);
	tdma_put_u64(out, TDMA_A_EXPORTED_BYTES, stats->exported_bytes);
	tdma_put_u64(out, TDMA_A_QUARANTINED_BYTES, stats->quarantined_bytes);
	tdma_put_u64(out, TDMA_A_RETIRED_BYTES, stats->retired_bytes);
	tdma_put_u64(out, TDMA_A_LARGEST_FREE_BYTES, stats->largest_free_bytes);
}

/* @write goes on from the cursor, under the pool's lock, until it is done or the buffer is full. */
static int tdma_dump_each_pool(struct sk_buff *skb, struct netlink_callback *cb,
			       void (*write)(struct tdma_writer *out, struct tdma_pool *pool))
{
	struct tdma_dump *dump = tdma_dump_of(cb);
	struct tdma_writer out = { .skb = skb, .cb = cb, .dump = dump };
	struct tdma_pool *pool;

	while (dump->pool <= dump->last_pool && (pool = tdma_pool_by_id(dump->pool))) {
		mutex_lock(&pool->lock);
		write(&out, pool);
		mutex_unlock(&pool->lock);
		if (out.full)
			return skb->len;
		dump->pool++;
		dump->cursor = 0;
	}
	return 0;
}

static void tdma_write_pool(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_pool_stats stats;

	tdma_pool_read_stats(pool, &stats);
	tdma_begin_message(out, pool->id);
	tdma_put_u32(out, TDMA_A_NODE, pool->region.node);
	tdma_put_usage(out, &stats);
	tdma_put_u64(out, TDMA_A_DIRTY_BYTES, stats.dirty_bytes);
	tdma_put_u64(out, TDMA_A_PEAK_USED_BYTES, stats.peak_used_bytes);
	tdma_put_u64(out, TDMA_A_ALLOCATIONS, stats.allocations);
	tdma_put_u64(out, TDMA_A_FAILURES, stats.failures);
	tdma_put_u32(out, TDMA_A_CLIENTS, stats.clients);
	tdma_put_u64(out, TDMA_A_QUOTA_BYTES, pool->default_quota);
	tdma_end_message(out);
}

int tdma_dump_pools(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_pool);
}

static void tdma_write_clients(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_client_stats stats;
	struct tdma_client *client;

	xa_for_each_start(&pool->clients, out->dump->cursor, client, out->dump->cursor) {
		cond_resched();
		if (!tdma_may_see(out->dump, client->account->uid))
			continue;
		tdma_client_read_stats(client, &stats);
		tdma_begin_message(out, pool->id);
		tdma_put_uid(out, client->account->uid);
		tdma_put_client(out, client->id, client->pid, client->comm);
		tdma_put_u64(out, TDMA_A_USED_BYTES, stats.used_bytes);
		tdma_put_u64(out, TDMA_A_IDLE_BYTES, stats.idle_bytes);
		tdma_put_u64(out, TDMA_A_EXPORTED_BYTES, stats.exported_bytes);
		tdma_put_u64(out, TDMA_A_QUARANTINED_BYTES, stats.quarantined_bytes);
		if (!tdma_end_message(out))
			return;
	}
}

int tdma_dump_clients(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_clients);
}

static void tdma_write_users(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_account *account;

	xa_for_each_start(&pool->accounts, out->dump->cursor, account, out->dump->cursor) {
		if (!tdma_may_see(out->dump, account->uid))
			continue;
		tdma_begin_message(out, pool->id);
		tdma_put_uid(out, account->uid);
		tdma_put_u32(out, TDMA_A_CLIENTS, account->clients);
		tdma_put_u64(out, TDMA_A_CHARGED_BYTES, tdma_bytes(account->charged));
		tdma_put_u64(out, TDMA_A_QUOTA_BYTES, tdma_account_quota(account));
		if (account->own_quota)
			out->full = out->full || nla_put_flag(out->skb, TDMA_A_OWN_QUOTA);
		if (!tdma_end_message(out))
			return;
	}
}

int tdma_dump_users(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_users);
}

/* What a reader may know of a granule. An extent is a run of granules that look alike. */
struct tdma_look {
	enum tdma_extent_state state;
	const struct tdma_account *account;
	const struct tdma_client *client;
};

static struct tdma_look tdma_look_at(const struct tdma_dump *dump, const struct tdma_pool *pool,
				     u32 index)
{
	static const enum tdma_extent_state states[TDMA_GRANULE_STATES] = {
		[TDMA_GRANULE_FREE] = TDMA_EXTENT_FREE,
		[TDMA_GRANULE_PROMISED] = TDMA_EXTENT_USED,
		[TDMA_GRANULE_OWNED] = TDMA_EXTENT_USED,
		[TDMA_GRANULE_EXPORTED] = TDMA_EXTENT_EXPORTED,
		[TDMA_GRANULE_QUARANTINED] = TDMA_EXTENT_QUARANTINED,
		[TDMA_GRANULE_RETIRED] = TDMA_EXTENT_RETIRED,
	};
	const struct tdma_granule *granule = &pool->granules[index];
	struct tdma_look look = { .state = states[granule->state] };

	if (granule->account && tdma_may_see(dump, granule->account->uid)) {
		look.account = granule->account;
		look.client = granule->client;
		if (tdma_idle_marked(pool, index))
			look.state = TDMA_EXTENT_IDLE;
	}
	return look;
}

static bool tdma_look_alike(struct tdma_look a, struct tdma_look b)
{
	return a.state == b.state && a.account == b.account && a.client == b.client;
}

static void tdma_write_map(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_dump *dump = out->dump;

	while (dump->cursor < pool->region.granules) {
		struct tdma_look look = tdma_look_at(dump, pool, dump->cursor);
		struct tdma_run run = { dump->cursor, 1 };

		while (tdma_run_end(run) < pool->region.granules &&
		       tdma_look_alike(look, tdma_look_at(dump, pool, tdma_run_end(run))))
			run.count++;

		tdma_begin_message(out, pool->id);
		tdma_put_run(out, run);
		tdma_put_u32(out, TDMA_A_STATE, look.state);
		if (look.account)
			tdma_put_uid(out, look.account->uid);
		if (look.client)
			tdma_put_client(out, look.client->id, look.client->pid, look.client->comm);
		if (!tdma_end_message(out))
			return;
		dump->cursor = tdma_run_end(run);
	}
}

int tdma_dump_map(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_map);
}

static void tdma_put_failure(struct tdma_writer *out, const struct tdma_event *event)
{
	const struct tdma_request *request = &event->request;

	tdma_put_u32(out, TDMA_A_ERROR, event->error);
	tdma_put_u64(out, TDMA_A_LENGTH, tdma_bytes(request->count));
	tdma_put_u64(out, TDMA_A_ALIGN, tdma_bytes(request->align));
	if (request->fixed)
		tdma_put_u64(out, TDMA_A_OFFSET, tdma_bytes(request->first));
	if (request->timeout_ms)
		tdma_put_u64(out, TDMA_A_WAITED_MS, event->waited_ms);
	tdma_put_u64(out, TDMA_A_CHARGED_BYTES, event->charged_bytes);
	tdma_put_u64(out, TDMA_A_QUOTA_BYTES, event->quota_bytes);
}

static bool tdma_write_event(struct tdma_writer *out, const struct tdma_event *event, u64 lost)
{
	tdma_begin_message(out, event->pool);
	tdma_put_u64(out, TDMA_A_SEQUENCE, event->sequence);
	tdma_put_u64(out, TDMA_A_TIME_NS, event->time_ns);
	tdma_put_u32(out, TDMA_A_EVENT, event->type);
	if (lost)
		tdma_put_u64(out, TDMA_A_LOST, lost);
	tdma_put_usage(out, &event->stats);
	if (uid_valid(event->uid))
		tdma_put_uid(out, event->uid);
	if (event->client)
		tdma_put_client(out, event->client, event->pid, event->comm);
	if (event->type == TDMA_EVENT_ALLOC_FAILED)
		tdma_put_failure(out, event);
	else if (event->type == TDMA_EVENT_QUARANTINE)
		tdma_put_run(out, event->run);
	return tdma_end_message(out);
}

static bool tdma_event_wanted(const struct tdma_dump *dump, const struct tdma_event *event)
{
	return event->pool >= dump->pool && event->pool <= dump->last_pool &&
	       (!uid_valid(event->uid) || tdma_may_see(dump, event->uid));
}

int tdma_dump_events(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tdma_dump *dump = tdma_dump_of(cb);
	struct tdma_writer out = { .skb = skb, .cb = cb, .dump = dump };
	struct tdma_event *event;
	u64 kept = 0;	/* since the cursor, wanted or not */

	mutex_lock(&tdma_event_lock);
	list_for_each_entry(event, &tdma_event_log, link) {
		if (event->sequence <= dump->cursor)
			continue;
		kept++;
		if (!tdma_event_wanted(dump, event))
			continue;
		if (!tdma_write_event(&out, event, event->sequence - dump->cursor - kept))
			break;
		dump->cursor = event->sequence;
		kept = 0;
	}
	mutex_unlock(&tdma_event_lock);
	return out.full ? skb->len : 0;
}
