/* SPDX-License-Identifier: GPL-2.0-only */
/* Each user's usage and quota in a pool. All calls but the last need pool->lock. */
#ifndef TDMA_USER_H
#define TDMA_USER_H

#include <linux/uidgid.h>

#include "core/pool.h"

/**
 * struct tdma_user - One user's share of one pool.
 * @pool: the pool
 * @uid: the user
 * @nr_accounts: the number of its accounts, each of which has a reference to the pool
 * @nr_clients: how many of those have a client
 * @charged: the number of granules charged to them, exported and quarantined ones included
 * @has_own_quota: @quota applies, instead of the pool's default
 * @quota: in bytes
 *
 * Invariants:
 *   pool->users[uid] == this user
 *   charged == the sum of its accounts' charges
 *   nr_clients <= nr_accounts
 *   nr_accounts > 0 || has_own_quota
 */
struct tdma_user {
	struct tdma_pool *pool;
	kuid_t uid;
	u32 nr_accounts;
	u32 nr_clients;
	u32 charged;
	bool has_own_quota;
	u64 quota;
};

struct tdma_user *tdma_user_get(struct tdma_pool *pool, kuid_t uid);
void tdma_user_put(struct tdma_user *user);
u64 tdma_user_quota(const struct tdma_user *user);
int tdma_users_set_quota(struct tdma_pool *pool, kuid_t uid, const u64 *quota);
void tdma_users_set_default_quota(struct tdma_pool *pool, u64 quota);
void tdma_users_destroy(struct tdma_pool *pool);

#endif /* TDMA_USER_H */
