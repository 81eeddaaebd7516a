// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each user's usage and quota in a pool. A granule stays charged to an account from
 * its allocation until it is free or retired, which can be long after its holder
 * has gone. So it is the account that keeps the pool and the module alive for it.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "core/account.h"

static bool tdma_account_active(const struct tdma_account *account)
{
	return account->nr_holders || account->charged;
}

static struct tdma_account *tdma_account_find_or_create(struct tdma_pool *pool, kuid_t uid)
{
	struct tdma_account *account = xa_load(&pool->accounts, __kuid_val(uid));

	lockdep_assert_held(&pool->lock);

	if (account)
		return account;
	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (!account)
		return ERR_PTR(-ENOMEM);
	account->pool = pool;
	account->uid = uid;
	if (xa_insert(&pool->accounts, __kuid_val(uid), account, GFP_KERNEL)) {
		kfree(account);
		return ERR_PTR(-ENOMEM);
	}
	return account;
}

static void tdma_account_free_if_unused(struct tdma_account *account)
{
	if (tdma_account_active(account) || account->has_own_quota)
		return;
	xa_erase(&account->pool->accounts, __kuid_val(account->uid));
	kfree(account);
}

/*
 * The caller still needs the pool and the module after these puts, and that is
 * safe. Either it has references of its own, through a device file or a dma-buf,
 * or it is the quarantine's worker, which the pool's destroyer waits for.
 */
static void tdma_account_release_if_inactive(struct tdma_account *account)
{
	struct tdma_pool *pool = account->pool;

	if (tdma_account_active(account))
		return;
	tdma_account_free_if_unused(account);
	tdma_pool_put(pool);
	module_put(THIS_MODULE);
}

/* Get the account of @uid for a new holder, creating it if there is none. */
struct tdma_account *tdma_account_get(struct tdma_pool *pool, kuid_t uid)
{
	struct tdma_account *account = tdma_account_find_or_create(pool, uid);

	if (IS_ERR(account))
		return account;
	if (!tdma_account_active(account)) {
		__module_get(THIS_MODULE);
		tdma_pool_get(pool);
	}
	account->nr_holders++;
	return account;
}

void tdma_account_put(struct tdma_account *account)
{
	lockdep_assert_held(&account->pool->lock);

	account->nr_holders--;
	tdma_account_release_if_inactive(account);
}

/* Charge one granule. Only a holder allocates, so the account is already active. */
void tdma_account_get_charge(struct tdma_account *account)
{
	lockdep_assert_held(&account->pool->lock);
	VM_WARN_ON_ONCE(!account->nr_holders);

	account->charged++;
}

void tdma_account_put_charge(struct tdma_account *account)
{
	lockdep_assert_held(&account->pool->lock);

	account->charged--;
	tdma_account_release_if_inactive(account);
}

u64 tdma_account_quota(const struct tdma_account *account)
{
	lockdep_assert_held(&account->pool->lock);

	return account->has_own_quota ? account->quota : account->pool->default_quota;
}

/* Whether it stays within its quota if it gains @count granules, and loses @credit. */
bool tdma_account_has_room(const struct tdma_account *account, u64 count, u32 credit)
{
	return tdma_bytes(account->charged - credit + count) <= tdma_account_quota(account);
}

void tdma_account_assert_valid(const struct tdma_account *account)
{
	struct tdma_pool *pool = account->pool;
	u32 charged = 0, slot;

	lockdep_assert_held(&pool->lock);
	if (!IS_ENABLED(CONFIG_DEBUG_VM))
		return;

	for (slot = 0; slot < pool->nr_slots; slot++)
		charged += pool->granules[slot].account == account;
	WARN_ON_ONCE(xa_load(&pool->accounts, __kuid_val(account->uid)) != account);
	WARN_ON_ONCE(account->charged != charged);
	WARN_ON_ONCE(account->nr_files > account->nr_holders);
	WARN_ON_ONCE(account->nr_holders > pool->nr_holders);
	WARN_ON_ONCE(!tdma_account_active(account) && !account->has_own_quota);
}

/* With a NULL @quota, the default applies again. Lowering a quota frees no memory. */
int tdma_accounts_set_user_quota(struct tdma_pool *pool, kuid_t uid, const u64 *quota)
{
	struct tdma_account *account = tdma_account_find_or_create(pool, uid);

	if (IS_ERR(account))
		return PTR_ERR(account);
	account->has_own_quota = quota;
	if (quota)
		account->quota = *quota;
	tdma_account_free_if_unused(account);
	wake_up_all(&pool->waiters);
	return 0;
}

void tdma_accounts_set_default_quota(struct tdma_pool *pool, u64 quota)
{
	lockdep_assert_held(&pool->lock);

	pool->default_quota = quota;
	wake_up_all(&pool->waiters);
}

/* The pool has no references left, so only inactive accounts with their own quota remain. */
void tdma_accounts_destroy(struct tdma_pool *pool)
{
	struct tdma_account *account;
	unsigned long uid;

	xa_for_each(&pool->accounts, uid, account) {
		WARN_ON(tdma_account_active(account));
		xa_erase(&pool->accounts, uid);
		kfree(account);
	}
}
