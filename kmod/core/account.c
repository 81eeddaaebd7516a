// SPDX-License-Identifier: GPL-2.0-only
/*
 * A granule stays charged to an account from its allocation until it is free or retired,
 * which can be long after its holder has gone. So it is the account that keeps the pool
 * and the module alive for it.
 *
 * A charge must fit the quotas of the account's cgroup and of its ancestors, which count
 * all pools, and the user's, which counts one. They are always looked at in that order.
 */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "core/account.h"

/* For a new holder. It has the user and cgroup of @like, or with NULL, the current task's. */
struct tdma_account *tdma_account_create(struct tdma_pool *pool, const struct tdma_account *like)
{
	struct tdma_account *account = kzalloc(sizeof(*account), TDMA_LOCKED_GFP);
	int err;

	if (!account)
		return ERR_PTR(-ENOMEM);
	account->uid = like ? like->uid : current_euid();
	account->user = tdma_user_get(pool, account->uid);
	err = PTR_ERR_OR_ZERO(account->user);
	if (err)
		goto free;
	err = tdma_member_join(&account->member, like ? &like->member : NULL);
	if (err)
		goto put_user;

	account->has_holder = true;
	account->pool = tdma_pool_get(pool);
	__module_get(THIS_MODULE);
	return account;

put_user:
	tdma_user_put(account->user);
free:
	kfree(account);
	return ERR_PTR(err);
}

/*
 * The caller still needs the pool and the module after these puts, and that is
 * safe. Either it has references of its own, through a device file or a dma-buf,
 * or it is the quarantine's worker, which the pool's destroyer waits for.
 */
static void tdma_account_free_if_unused(struct tdma_account *account)
{
	struct tdma_pool *pool = account->pool;

	lockdep_assert_held(&pool->lock);

	if (account->has_holder || account->charged)
		return;
	tdma_member_leave(&account->member);
	tdma_user_put(account->user);
	kfree(account);
	tdma_pool_put(pool);
	module_put(THIS_MODULE);
}

/* Its holder is going away. */
void tdma_account_put(struct tdma_account *account)
{
	account->has_holder = false;
	tdma_account_free_if_unused(account);
}

static struct tdma_quota tdma_account_user_quota(const struct tdma_account *account)
{
	return (struct tdma_quota){
		.bytes = tdma_user_quota(account->user),
		.charged_bytes = tdma_bytes(account->user->charged),
	};
}

/* Charge @count granules, unless they would exceed a quota even after @credit have gone. */
bool tdma_account_try_charge(struct tdma_account *account, u32 count, u32 credit)
{
	struct tdma_quota user = tdma_account_user_quota(account);

	VM_WARN_ON_ONCE(!account->has_holder);

	if (tdma_quota_exceeded(&user, count, credit) ||
	    !tdma_member_try_charge(&account->member, count, credit))
		return false;
	account->user->charged += count;
	account->charged += count;
	return true;
}

/* Uncharge one granule. */
void tdma_account_put_charge(struct tdma_account *account)
{
	tdma_member_uncharge(&account->member, 1);
	account->user->charged--;
	account->charged--;
	tdma_account_free_if_unused(account);
}

/* Whether such a charge would succeed now. Another pool may yet take a cgroup's room. */
bool tdma_account_has_room(const struct tdma_account *account, u64 count, u32 credit)
{
	struct tdma_quota user = tdma_account_user_quota(account);

	return !tdma_quota_exceeded(&user, count, credit) &&
	       tdma_member_has_room(&account->member, count, credit);
}

u64 tdma_account_smallest_quota(const struct tdma_account *account)
{
	u64 user = tdma_user_quota(account->user);

	return min(user, tdma_member_smallest_quota(&account->member));
}

/* Whether @count granules would fit every quota if nothing else were charged. */
bool tdma_account_could_ever_hold(const struct tdma_account *account, u64 count)
{
	struct tdma_quota smallest = { .bytes = tdma_account_smallest_quota(account) };

	return !tdma_quota_exceeded(&smallest, count, 0);
}

static u64 tdma_quota_room(const struct tdma_quota *quota)
{
	return quota->bytes == TDMA_NO_QUOTA ? U64_MAX : quota->bytes - quota->charged_bytes;
}

/*
 * Read the first quota that such a charge would exceed, and return true. If there is
 * none, read the one with the least room. The caller must put quota->cgroup.
 */
bool tdma_account_read_quota(const struct tdma_account *account, u64 count, u32 credit,
			     struct tdma_quota *quota)
{
	struct tdma_quota user = tdma_account_user_quota(account);
	bool user_exceeded = tdma_quota_exceeded(&user, count, credit);

	tdma_member_read_quota(&account->member, count, credit, quota);
	if (tdma_quota_exceeded(quota, count, credit))
		return true;
	if (user_exceeded || tdma_quota_room(&user) <= tdma_quota_room(quota)) {
		kernfs_put(quota->cgroup);
		*quota = user;
	}
	return user_exceeded;
}

void tdma_account_assert_valid(const struct tdma_account *account)
{
	struct tdma_user *user = account->user;
	struct tdma_pool *pool = account->pool;
	u32 charged = 0, users = 0, slot;

	lockdep_assert_held(&pool->lock);
	if (!IS_ENABLED(CONFIG_DEBUG_VM))
		return;

	for (slot = 0; slot < pool->end; slot++) {
		const struct tdma_account *payer = pool->granules[slot].account;

		charged += payer == account;
		users += payer && payer->user == user;
	}
	WARN_ON_ONCE(xa_load(&pool->users, __kuid_val(account->uid)) != user);
	WARN_ON_ONCE(account->charged != charged || user->charged != users);
	WARN_ON_ONCE(user->nr_clients > user->nr_accounts);
	WARN_ON_ONCE(!account->has_holder && !account->charged);
}
