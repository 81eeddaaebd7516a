// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking back the idle granules that count against a quota, so that one process's cache
 * does not starve another of the same job or user. A cgroup's may lie in any pool. No two
 * pools' locks nest, so this takes one at a time, and for a few granules at a time.
 */
#include <linux/sched/signal.h>

#include "core/holder.h"
#include "core/pool_list.h"
#include "core/quota_reclaim.h"
#include "core/reclaim.h"

/* How many idle bits are tried in one hold of a pool's lock. */
#define TDMA_RECLAIM_BATCH	16

/**
 * struct tdma_scan - A search for idle granules.
 * @cgroup: they must count in this cgroup or, if it is NULL, for @user
 * @user: the requester's
 * @wanted: how many more to take
 * @holder_id: the client to go on with, in the pool being searched
 * @slot: the bit to go on with, in that client's idle bitmap
 */
struct tdma_scan {
	const struct kernfs_node *cgroup;
	const struct tdma_user *user;
	u64 wanted;
	unsigned long holder_id;
	unsigned long slot;
};

static bool tdma_scan_covers(const struct tdma_scan *scan, const struct tdma_holder *client)
{
	if (!client->count[TDMA_GRANULE_OWNED])
		return false;
	if (scan->cgroup)
		return tdma_member_is_within(&client->account->member, scan->cgroup);
	return client->account->user == scan->user;
}

/* Returns whether the client has bits left to try. Its bitmap is indexed by slot. */
static bool tdma_scan_batch(struct tdma_scan *scan, struct tdma_holder *client)
{
	struct tdma_pool *pool = client->pool;
	int tried;

	for (tried = 0; tried < TDMA_RECLAIM_BATCH && scan->wanted; tried++, scan->slot++) {
		scan->slot = find_next_bit(client->idle_bitmap, pool->nr_slots, scan->slot);
		if (scan->slot >= pool->nr_slots)
			return false;
		/* A client can set the bit of a granule that is somebody else's. */
		if (pool->granules[scan->slot].holder == client)
			scan->wanted -= tdma_reclaim_slot(pool, scan->slot);
	}
	return true;
}

/* Returns false when the pool has no more clients. */
static bool tdma_scan_step(struct tdma_scan *scan, struct tdma_pool *pool)
{
	unsigned long id = scan->holder_id;
	struct tdma_holder *client = xa_find(&pool->holders, &id, ULONG_MAX, TDMA_MARK_CLIENT);

	lockdep_assert_held(&pool->lock);

	if (!client)
		return false;
	if (id != scan->holder_id)
		scan->slot = 0;
	scan->holder_id = id;
	if (!tdma_scan_covers(scan, client) || !tdma_scan_batch(scan, client)) {
		scan->holder_id++;
		scan->slot = 0;
	}
	return true;
}

static void tdma_scan_in(struct tdma_scan *scan, struct tdma_pool *pool)
{
	bool more = true;

	scan->holder_id = 0;
	scan->slot = 0;
	while (more && scan->wanted && !fatal_signal_pending(current)) {
		mutex_lock(&pool->lock);
		more = tdma_scan_step(scan, pool);
		mutex_unlock(&pool->lock);
		cond_resched();
	}
}

/* The requester's pool comes first, since what is freed there may serve the request too. */
static void tdma_scan(struct tdma_scan *scan, struct tdma_pool *own)
{
	struct tdma_pool *pool = NULL;

	tdma_scan_in(scan, own);
	if (!scan->cgroup || !scan->wanted)
		return;
	while ((pool = tdma_pools_put_and_get_next(pool)))
		if (pool != own)
			tdma_scan_in(scan, pool);
}

/* Take as many idle granules as the request is over @quota by. Returns whether any were. */
static bool tdma_reclaim_over_quota(struct tdma_account *account, const struct tdma_quota *quota,
				    u64 count, u32 credit)
{
	u64 limit = quota->bytes >> TDMA_GRANULE_SHIFT;
	u64 excess = (quota->charged_bytes >> TDMA_GRANULE_SHIFT) - credit + count - limit;
	struct tdma_scan scan = {
		.cgroup = quota->cgroup,
		.user = account->user,
		.wanted = excess,
	};

	if (count > limit)
		return false;
	mutex_unlock(&account->pool->lock);
	tdma_scan(&scan, account->pool);
	mutex_lock(&account->pool->lock);
	return scan.wanted < excess;
}

/*
 * Make room for @count granules, less @credit, in every quota of the account, and return
 * whether there is. What counts against an inner quota counts against the outer ones, so
 * starting inside takes the fewest. Each round takes an idle granule or is the last.
 */
bool tdma_quota_reclaim(struct tdma_account *account, u64 count, u32 credit)
{
	struct tdma_quota quota;
	bool progress;

	lockdep_assert_held(&account->pool->lock);

	do {
		progress = tdma_account_read_quota(account, count, credit, &quota) &&
			   tdma_reclaim_over_quota(account, &quota, count, credit);
		kernfs_put(quota.cgroup);
	} while (progress);
	return tdma_account_has_room(account, count, credit);
}
