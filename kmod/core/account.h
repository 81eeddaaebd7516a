/* SPDX-License-Identifier: GPL-2.0-only */
/* What each user holds of a pool, and may hold. All but the last call need pool->lock. */
#ifndef TDMA_ACCOUNT_H
#define TDMA_ACCOUNT_H

#include <linux/uidgid.h>

struct tdma_pool;

/**
 * struct tdma_account - One user's share of one pool.
 * @pool: the pool
 * @uid: the user
 * @clients: how many clients it has
 * @charged: how many granules it pays for, exported and quarantined ones included
 * @own_quota: whether @quota applies, rather than the pool's default
 * @quota: in bytes
 */
struct tdma_account {
	struct tdma_pool *pool;
	kuid_t uid;
	u32 clients;
	u32 charged;
	bool own_quota;
	u64 quota;
};

struct tdma_account *tdma_account_join(struct tdma_pool *pool, kuid_t uid);
void tdma_account_leave(struct tdma_account *account);
void tdma_account_charge(struct tdma_account *account, u32 granules);
void tdma_account_uncharge(struct tdma_account *account);
u64 tdma_account_quota(const struct tdma_account *account);
int tdma_account_set_quota(struct tdma_pool *pool, kuid_t uid, const u64 *quota);
void tdma_accounts_set_default_quota(struct tdma_pool *pool, u64 quota);
void tdma_accounts_destroy(struct tdma_pool *pool);

#endif /* TDMA_ACCOUNT_H */
