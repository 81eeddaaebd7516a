// SPDX-License-Identifier: GPL-2.0-only
/*
 * The replies to netlink dumps, as uapi/tdma/netlink.h draws them. They are
 * written in the reader's context, one buffer at a time.
 */
#include <linux/cred.h>

#include "abi/cgroup_path.h"
#include "abi/dump.h"
#include "core/client.h"
#include "core/events.h"
#include "core/file.h"
#include "core/pool_list.h"

/* One buffer being filled. A message that does not fit is written again into the next. */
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

static void tdma_put_flag(struct tdma_writer *out, enum tdma_attr attr, bool set)
{
	out->full = out->full || (set && nla_put_flag(out->skb, attr));
}

static void tdma_put_header(struct tdma_writer *out)
{
	const struct nlmsghdr *request = out->cb->nlh;
	const struct genlmsghdr *header = nlmsg_data(request);

	out->message = genlmsg_put(out->skb, NETLINK_CB(out->cb->skb).portid, request->nlmsg_seq,
				   out->dump->family, NLM_F_MULTI, header->cmd);
	out->full = !out->message;
}

static void tdma_begin_message(struct tdma_writer *out, u32 pool_id)
{
	tdma_put_header(out);
	tdma_put_u32(out, TDMA_A_POOL, pool_id);
}

/* Finish the message and return true, or cancel it if it did not fit. */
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

/* The path is written in place, at its longest, and the attribute is then cut to fit. */
static void tdma_put_cgroup(struct tdma_writer *out, enum tdma_attr id_attr,
			    enum tdma_attr path_attr, struct kernfs_node *cgroup)
{
	struct nlattr *path;

	if (!cgroup)
		return;
	tdma_put_u64(out, id_attr, cgroup->id);
	path = out->full ? NULL : nla_reserve(out->skb, path_attr, TDMA_CGROUP_PATH_SIZE);
	out->full = !path;
	if (!path)
		return;
	memset(nla_data(path), 0, TDMA_CGROUP_PATH_SIZE);
	if (tdma_cgroup_path(cgroup, out->dump->privileged, nla_data(path))) {
		path->nla_len = nla_attr_size(strlen(nla_data(path)) + 1);
		nlmsg_trim(out->skb, (char *)path + NLA_ALIGN(path->nla_len));
	} else {
		nlmsg_trim(out->skb, path);
	}
}

static void tdma_put_payer(struct tdma_writer *out, const struct tdma_account *account)
{
	struct kernfs_node *cgroup = tdma_member_get_cgroup(&account->member);

	tdma_put_uid(out, account->uid);
	tdma_put_cgroup(out, TDMA_A_CGROUP_ID, TDMA_A_CGROUP, cgroup);
	kernfs_put(cgroup);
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

/* Never its name: who pays for a file may not be allowed into its directory. */
static void tdma_put_file(struct tdma_writer *out, const struct tdma_file_id *file)
{
	if (!file->ino)
		return;
	tdma_put_u32(out, TDMA_A_DEVICE, new_encode_dev(file->dev));
	tdma_put_u64(out, TDMA_A_INODE, file->ino);
	tdma_put_flag(out, TDMA_A_ANONYMOUS, file->anonymous);
}

static void tdma_put_holder(struct tdma_writer *out, const struct tdma_holder *holder)
{
	struct tdma_file_id file = tdma_holder_file_id(holder);

	tdma_put_client(out, holder->id, holder->pid, holder->comm);
	tdma_put_file(out, &file);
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
	tdma_put_u64(out, TDMA_A_FILE_BYTES, stats->file_bytes);
}

/* @write runs under the pool's lock, from the cursor until it is done or the buffer is full. */
static int tdma_dump_each_pool(struct sk_buff *skb, struct netlink_callback *cb,
			       void (*write)(struct tdma_writer *out, struct tdma_pool *pool))
{
	struct tdma_dump *dump = tdma_dump_of(cb);
	struct tdma_writer out = { .skb = skb, .cb = cb, .dump = dump };
	struct tdma_pool *pool;

	while ((pool = tdma_pools_get_first(dump->pool_id, dump->last_pool_id))) {
		/* The cursor belongs to the pool that the last call stopped in. */
		if (pool->id != dump->pool_id) {
			dump->pool_id = pool->id;
			dump->cursor = 0;
		}
		mutex_lock(&pool->lock);
		write(&out, pool);
		mutex_unlock(&pool->lock);
		tdma_pool_put(pool);
		if (out.full)
			return skb->len;
		dump->pool_id++;
		dump->cursor = 0;
	}
	return 0;
}

static void tdma_write_pool(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_pool_stats stats;

	tdma_holders_count_idle(pool);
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
	tdma_put_u32(out, TDMA_A_LAYOUT, pool->region.layout);
	tdma_put_u64(out, TDMA_A_SIZE_BYTES, stats.size_bytes);
	tdma_put_u64(out, TDMA_A_MAX_BYTES, stats.max_bytes);
	tdma_put_u32(out, TDMA_A_MOUNTS, pool->nr_mounts);
	tdma_put_u32(out, TDMA_A_EXPORTS, pool->nr_exports);
	if (pool->region.below != U64_MAX)
		tdma_put_u64(out, TDMA_A_BELOW, pool->region.below);
	tdma_put_flag(out, TDMA_A_SET_ASIDE, pool->region.pgmap);
	tdma_end_message(out);
}

int tdma_dump_pools(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_pool);
}

static void tdma_put_client_stats(struct tdma_writer *out, const struct tdma_client *client)
{
	struct tdma_client_stats stats;

	tdma_client_read_stats(client, &stats);
	tdma_put_u64(out, TDMA_A_USED_BYTES, stats.used_bytes);
	tdma_put_u64(out, TDMA_A_IDLE_BYTES, stats.idle_bytes);
	tdma_put_u64(out, TDMA_A_EXPORTED_BYTES, stats.exported_bytes);
	tdma_put_u64(out, TDMA_A_QUARANTINED_BYTES, stats.quarantined_bytes);
}

static void tdma_put_file_stats(struct tdma_writer *out, const struct tdma_file *file)
{
	struct tdma_file_stats stats;

	tdma_file_read_stats(file, &stats);
	tdma_put_u64(out, TDMA_A_LENGTH, stats.size);
	tdma_put_u64(out, TDMA_A_USED_BYTES, stats.used_bytes);
	tdma_put_u64(out, TDMA_A_IDLE_BYTES, 0);
	tdma_put_u64(out, TDMA_A_EXPORTED_BYTES, stats.exported_bytes);
	tdma_put_u64(out, TDMA_A_QUARANTINED_BYTES, stats.quarantined_bytes);
	tdma_put_flag(out, TDMA_A_DELETED, !stats.links && !file->anonymous);
}

static bool tdma_write_holder(struct tdma_writer *out, struct tdma_holder *holder)
{
	tdma_begin_message(out, holder->pool->id);
	tdma_put_payer(out, holder->account);
	tdma_put_holder(out, holder);
	if (holder->kind == TDMA_HOLDER_FILE)
		tdma_put_file_stats(out, tdma_file_of(holder));
	else
		tdma_put_client_stats(out, tdma_client_of(holder));
	tdma_put_flag(out, TDMA_A_OPENER_GONE, tdma_holder_creator_gone(holder));
	return tdma_end_message(out);
}

/* This breathes, since the holders that are skipped never fill the buffer. */
static void tdma_write_holders(struct tdma_writer *out, struct tdma_pool *pool,
			       enum tdma_holder_kind kind)
{
	struct tdma_holder *holder;
	u32 seen = 0;

	xa_for_each_start(&pool->holders, out->dump->cursor, holder, out->dump->cursor) {
		if (holder->kind == kind && tdma_may_see(out->dump, holder->account->uid) &&
		    !tdma_write_holder(out, holder))
			return;
		tdma_pool_breathe(pool, ++seen, TDMA_READ_BATCH);
	}
}

static void tdma_write_clients(struct tdma_writer *out, struct tdma_pool *pool)
{
	tdma_write_holders(out, pool, TDMA_HOLDER_CLIENT);
}

int tdma_dump_clients(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_clients);
}

static void tdma_write_files(struct tdma_writer *out, struct tdma_pool *pool)
{
	tdma_write_holders(out, pool, TDMA_HOLDER_FILE);
}

int tdma_dump_files(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_files);
}

static bool tdma_write_user(struct tdma_writer *out, const struct tdma_user *user)
{
	tdma_begin_message(out, user->pool->id);
	tdma_put_uid(out, user->uid);
	tdma_put_u32(out, TDMA_A_CLIENTS, user->nr_clients);
	tdma_put_u64(out, TDMA_A_CHARGED_BYTES, tdma_bytes(user->charged));
	tdma_put_u64(out, TDMA_A_QUOTA_BYTES, tdma_user_quota(user));
	tdma_put_flag(out, TDMA_A_OWN_QUOTA, user->has_own_quota);
	return tdma_end_message(out);
}

/* This breathes. */
static void tdma_write_users(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_user *user;
	u32 seen = 0;

	xa_for_each_start(&pool->users, out->dump->cursor, user, out->dump->cursor) {
		if (tdma_may_see(out->dump, user->uid) && !tdma_write_user(out, user))
			return;
		tdma_pool_breathe(pool, ++seen, TDMA_READ_BATCH);
	}
}

int tdma_dump_users(struct sk_buff *skb, struct netlink_callback *cb)
{
	return tdma_dump_each_pool(skb, cb, tdma_write_users);
}

int tdma_dump_cgroups(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tdma_dump *dump = tdma_dump_of(cb);
	struct tdma_writer out = { .skb = skb, .cb = cb, .dump = dump };
	struct tdma_quota quota;

	for (; tdma_cgroups_read_next(&dump->cursor, !dump->privileged, &quota); dump->cursor++) {
		tdma_put_header(&out);
		tdma_put_cgroup(&out, TDMA_A_CGROUP_ID, TDMA_A_CGROUP, quota.cgroup);
		tdma_put_u64(&out, TDMA_A_CHARGED_BYTES, quota.charged_bytes);
		tdma_put_u64(&out, TDMA_A_QUOTA_BYTES, quota.bytes);
		kernfs_put(quota.cgroup);
		if (!tdma_end_message(&out))
			return skb->len;
	}
	return 0;
}

/* What a reader may see of a granule. The map has one message for each run of equal views. */
struct tdma_view {
	enum tdma_extent_state state;
	const struct tdma_account *account;
	const struct tdma_holder *holder;
};

static struct tdma_view tdma_view_of(const struct tdma_dump *dump, const struct tdma_pool *pool,
				     u32 slot)
{
	static const enum tdma_extent_state states[TDMA_GRANULE_STATES] = {
		[TDMA_GRANULE_ABSENT] = TDMA_EXTENT_ABSENT,
		[TDMA_GRANULE_FREE] = TDMA_EXTENT_FREE,
		[TDMA_GRANULE_PENDING] = TDMA_EXTENT_USED,
		[TDMA_GRANULE_OWNED] = TDMA_EXTENT_USED,
		[TDMA_GRANULE_EXPORTED] = TDMA_EXTENT_EXPORTED,
		[TDMA_GRANULE_QUARANTINED] = TDMA_EXTENT_QUARANTINED,
		[TDMA_GRANULE_RETIRED] = TDMA_EXTENT_RETIRED,
	};
	const struct tdma_granule *granule = &pool->granules[slot];
	struct tdma_view view = { .state = states[granule->state] };

	if (granule->account && tdma_may_see(dump, granule->account->uid)) {
		view.account = granule->account;
		view.holder = granule->holder;
		if (tdma_slot_is_idle(pool, slot))
			view.state = TDMA_EXTENT_IDLE;
	}
	return view;
}

static bool tdma_views_equal(struct tdma_view a, struct tdma_view b)
{
	return a.state == b.state && a.account == b.account && a.holder == b.holder;
}

/* The run of equal views from @first on. This breathes, so look at @first again afterwards. */
static struct tdma_run tdma_extent_at(const struct tdma_dump *dump, struct tdma_pool *pool,
				      u32 first)
{
	struct tdma_view view = tdma_view_of(dump, pool, first);
	u32 end = first + 1;

	if (view.state == TDMA_EXTENT_ABSENT)
		end = tdma_pool_next_slot(pool, pool->present, end);
	else
		while (end < pool->end && tdma_views_equal(view, tdma_view_of(dump, pool, end)))
			tdma_pool_breathe(pool, ++end, TDMA_READ_BATCH);
	return (struct tdma_run){ first, end - first };
}

static void tdma_write_map(struct tdma_writer *out, struct tdma_pool *pool)
{
	struct tdma_dump *dump = out->dump;

	lockdep_assert_held(&pool->lock);

	while (dump->cursor < pool->nr_slots) {
		struct tdma_run run = tdma_extent_at(dump, pool, dump->cursor);
		struct tdma_view view = tdma_view_of(dump, pool, run.first);

		tdma_begin_message(out, pool->id);
		tdma_put_run(out, run);
		tdma_put_u32(out, TDMA_A_STATE, view.state);
		if (view.account)
			tdma_put_payer(out, view.account);
		if (view.holder)
			tdma_put_holder(out, view.holder);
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

	tdma_put_u32(out, TDMA_A_ERROR, -event->error);
	tdma_put_u64(out, TDMA_A_LENGTH, tdma_bytes(request->count));
	tdma_put_u64(out, TDMA_A_ALIGN, tdma_bytes(request->align));
	if (request->fixed)
		tdma_put_u64(out, TDMA_A_OFFSET, tdma_bytes(request->first));
	if (request->timeout_ms)
		tdma_put_u64(out, TDMA_A_WAITED_MS, event->waited_ms);
	tdma_put_u64(out, TDMA_A_CHARGED_BYTES, event->charged_bytes);
	tdma_put_u64(out, TDMA_A_QUOTA_BYTES, event->quota_bytes);
	if (event->exceeded.cgroup) {
		tdma_put_cgroup(out, TDMA_A_QUOTA_CGROUP_ID, TDMA_A_QUOTA_CGROUP,
				event->exceeded.cgroup);
		tdma_put_u64(out, TDMA_A_CGROUP_CHARGED_BYTES, event->exceeded.charged_bytes);
		tdma_put_u64(out, TDMA_A_CGROUP_QUOTA_BYTES, event->exceeded.bytes);
	}
}

static bool tdma_write_event(struct tdma_writer *out, const struct tdma_event *event, u64 lost)
{
	tdma_begin_message(out, event->pool_id);
	tdma_put_u64(out, TDMA_A_SEQUENCE, event->sequence);
	tdma_put_u64(out, TDMA_A_TIME_NS, event->time_ns);
	tdma_put_u32(out, TDMA_A_EVENT, event->type);
	if (lost)
		tdma_put_u64(out, TDMA_A_LOST, lost);
	tdma_put_usage(out, &event->stats);
	if (uid_valid(event->uid))
		tdma_put_uid(out, event->uid);
	tdma_put_cgroup(out, TDMA_A_CGROUP_ID, TDMA_A_CGROUP, event->cgroup);
	if (event->holder_id)
		tdma_put_client(out, event->holder_id, event->pid, event->comm);
	tdma_put_file(out, &event->file);
	if (event->type == TDMA_EVENT_ALLOC_FAILED)
		tdma_put_failure(out, event);
	else if (event->type == TDMA_EVENT_QUARANTINE)
		tdma_put_run(out, event->run);
	return tdma_end_message(out);
}

static bool tdma_event_wanted(const struct tdma_dump *dump, const struct tdma_event *event)
{
	return event->pool_id >= dump->pool_id && event->pool_id <= dump->last_pool_id &&
	       (!uid_valid(event->uid) || tdma_may_see(dump, event->uid));
}

int tdma_dump_events(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tdma_dump *dump = tdma_dump_of(cb);
	struct tdma_writer out = { .skb = skb, .cb = cb, .dump = dump };
	struct tdma_event *event;
	u64 kept = 0;	/* events after the cursor that are still in the log */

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
