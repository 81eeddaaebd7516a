/* SPDX-License-Identifier: GPL-2.0-only */
/* Who pays for a holder's granules: a user and a cgroup. Every call needs pool->lock. */
#ifndef TDMA_ACCOUNT_H
#define TDMA_ACCOUNT_H

#include "core/cgroup.h"
#include "core/user.h"

/**
 * struct tdma_account - Who pays for one holder. It outlives the holder while granules do.
 * @pool: the pool, with a reference. It has one to the module too.
 * @uid: the user
 * @user: that user's share of the pool
 * @member: its place among the cgroups
 * @has_holder: its holder is still there
 * @charged: the number of granules charged to it, exported and quarantined ones included
 *
 * Invariants:
 *   charged == the number of granules whose account is this one
 *   charged <= user->charged
 *   has_holder || charged > 0
 */
struct tdma_account {
	struct tdma_pool *pool;
	kuid_t uid;
	struct tdma_user *user;
	struct tdma_member member;
	bool has_holder;
	u32 charged;
};

/* Either put may free the account. */
struct tdma_account *tdma_account_create(struct tdma_pool *pool, const struct tdma_account *like);
void tdma_account_put(struct tdma_account *account);
bool tdma_account_try_charge(struct tdma_account *account, u32 count, u32 credit);
void tdma_account_put_charge(struct tdma_account *account);

bool tdma_account_has_room(const struct tdma_account *account, u64 count, u32 credit);
u64 tdma_account_smallest_quota(const struct tdma_account *account);
bool tdma_account_could_ever_hold(const struct tdma_account *account, u64 count);
bool tdma_account_read_quota(const struct tdma_account *account, u64 count, u32 credit,
			     struct tdma_quota *quota);
void tdma_account_assert_valid(const struct tdma_account *account);

#endif /* TDMA_ACCOUNT_H */
