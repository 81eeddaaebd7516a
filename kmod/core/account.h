/* SPDX-License-Identifier: GPL-2.0-only */
/* Each user's usage and quota in a pool. All calls but the last need pool->lock. */
#ifndef TDMA_ACCOUNT_H
#define TDMA_ACCOUNT_H

#include <linux/uidgid.h>

#include "core/pool.h"

/**
 * struct tdma_account - One user's share of one pool.
 * @pool: the pool
 * @uid: the user
 * @nr_holders: the number of holders that charge it
 * @nr_files: how many of those are files. The rest are clients.
 * @charged: the number of granules charged to it, exported and quarantined ones included
 * @has_own_quota: @quota applies, instead of the pool's default
 * @quota: in bytes
 *
 * Each holder and each charged granule counts as a reference. An account with any
 * is active, and holds one reference to its pool and one to the module.
 *
 * Invariants:
 *   pool->accounts[uid] == this account
 *   charged == the number of granules whose account is this one
 *   nr_files <= nr_holders <= pool->nr_holders
 *   nr_holders > 0 || charged > 0 || has_own_quota
 */
struct tdma_account {
	struct tdma_pool *pool;
	kuid_t uid;
	u32 nr_holders;
	u32 nr_files;
	u32 charged;
	bool has_own_quota;
	u64 quota;
};

/* Either put may free the account. */
struct tdma_account *tdma_account_get(struct tdma_pool *pool, kuid_t uid);
void tdma_account_put(struct tdma_account *account);
void tdma_account_get_charge(struct tdma_account *account);
void tdma_account_put_charge(struct tdma_account *account);

u64 tdma_account_quota(const struct tdma_account *account);
bool tdma_account_has_room(const struct tdma_account *account, u64 count, u32 credit);
void tdma_account_assert_valid(const struct tdma_account *account);
int tdma_accounts_set_user_quota(struct tdma_pool *pool, kuid_t uid, const u64 *quota);
void tdma_accounts_set_default_quota(struct tdma_pool *pool, u64 quota);
void tdma_accounts_destroy(struct tdma_pool *pool);

#endif /* TDMA_ACCOUNT_H */
