// SPDX-License-Identifier: GPL-2.0-only
/* What each user holds of a pool, and may hold. */
#include <linux/module.h>
#include <linux/slab.h>

#include "core/account.h"
#include "core/pool.h"

static bool tdma_account_active(const struct tdma_account *account)
{
	return account->clients || account->charged;
}

static struct tdma_account *tdma_account_find_or_make(struct tdma_pool *pool, kuid_t uid)
{
	struct tdma_account *account = xa_load(&pool->accounts, __kuid_val(uid));

	lockdep_assert_held(&pool->lock);

	if (account)
		return account;
	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (!account)
		return NULL;
	account->pool = pool;
	account->uid = uid;
	if (xa_insert(&pool->accounts, __kuid_val(uid), account, GFP_KERNEL)) {
		kfree(account);
		return NULL;
	}
	return account;
}

static void tdma_account_free_if_unused(struct tdma_account *account)
{
	if (tdma_account_active(account) || account->own_quota)
		return;
	xa_erase(&account->pool->accounts, __kuid_val(account->uid));
	kfree(account);
}

/*
 * Whoever gets here runs on after the module_put(): under a file's or a
 * dma-buf's own reference, or in the quarantine's worker, which unloading
 * waits for.
 */
static void tdma_account_release_if_inactive(struct tdma_account *account)
{
	lockdep_assert_held(&account->pool->lock);

	if (tdma_account_active(account))
		return;
	tdma_account_free_if_unused(account);
	module_put(THIS_MODULE);
}

/* Count a new client of @uid. Return its account, or NULL for want of memory. */
struct tdma_account *tdma_account_join(struct tdma_pool *pool, kuid_t uid)
{
	struct tdma_account *account = tdma_account_find_or_make(pool, uid);

	if (!account)
		return NULL;
	if (!tdma_account_active(account))
		__module_get(THIS_MODULE);
	account->clients++;
	return account;
}

void tdma_account_leave(struct tdma_account *account)
{
	account->clients--;
	tdma_account_release_if_inactive(account);
}

/* Only a client is charged, so the account is active already. */
void tdma_account_charge(struct tdma_account *account, u32 granules)
{
	account->charged += granules;
}

/* For one granule. */
void tdma_account_uncharge(struct tdma_account *account)
{
	account->charged--;
	tdma_account_release_if_inactive(account);
}

u64 tdma_account_quota(const struct tdma_account *account)
{
	return account->own_quota ? account->quota : account->pool->default_quota;
}

/* With a NULL @quota, the default applies again. A lower quota takes nothing away. */
int tdma_account_set_quota(struct tdma_pool *pool, kuid_t uid, const u64 *quota)
{
	struct tdma_account *account = tdma_account_find_or_make(pool, uid);

	if (!account)
		return -ENOMEM;
	account->own_quota = quota;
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

/* At unload, all that is left are accounts with a quota of their own. */
void tdma_accounts_destroy(struct tdma_pool *pool)
{
	struct tdma_account *account;
	unsigned long uid;

	xa_for_each(&pool->accounts, uid, account) {
		WARN_ON(tdma_account_active(account));
		kfree(account);
	}
	xa_destroy(&pool->accounts);
}
