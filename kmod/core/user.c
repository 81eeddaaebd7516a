// SPDX-License-Identifier: GPL-2.0-only
/* Each user's usage and quota in a pool. account.c keeps the counts. */
#include <linux/slab.h>

#include "core/user.h"

static struct tdma_user *tdma_user_find_or_create(struct tdma_pool *pool, kuid_t uid)
{
	struct tdma_user *user = xa_load(&pool->users, __kuid_val(uid));

	lockdep_assert_held(&pool->lock);

	if (user)
		return user;
	user = kzalloc(sizeof(*user), TDMA_LOCKED_GFP);
	if (!user)
		return ERR_PTR(-ENOMEM);
	user->pool = pool;
	user->uid = uid;
	if (xa_insert(&pool->users, __kuid_val(uid), user, TDMA_LOCKED_GFP)) {
		kfree(user);
		return ERR_PTR(-ENOMEM);
	}
	return user;
}

static void tdma_user_free_if_unused(struct tdma_user *user)
{
	if (user->nr_accounts || user->has_own_quota)
		return;
	xa_erase(&user->pool->users, __kuid_val(user->uid));
	kfree(user);
}

/* Get the user @uid for a new account, creating it if there is none. */
struct tdma_user *tdma_user_get(struct tdma_pool *pool, kuid_t uid)
{
	struct tdma_user *user = tdma_user_find_or_create(pool, uid);

	if (!IS_ERR(user))
		user->nr_accounts++;
	return user;
}

void tdma_user_put(struct tdma_user *user)
{
	lockdep_assert_held(&user->pool->lock);

	user->nr_accounts--;
	VM_WARN_ON_ONCE(!user->nr_accounts && (user->charged || user->nr_clients));
	tdma_user_free_if_unused(user);
}

u64 tdma_user_quota(const struct tdma_user *user)
{
	lockdep_assert_held(&user->pool->lock);

	return user->has_own_quota ? user->quota : user->pool->default_quota;
}

/* With a NULL @quota, the default applies again. Lowering a quota frees no memory. */
int tdma_users_set_quota(struct tdma_pool *pool, kuid_t uid, const u64 *quota)
{
	struct tdma_user *user = tdma_user_find_or_create(pool, uid);

	if (IS_ERR(user))
		return PTR_ERR(user);
	user->has_own_quota = quota;
	if (quota)
		user->quota = *quota;
	tdma_user_free_if_unused(user);
	wake_up_all(&pool->waiters);
	return 0;
}

void tdma_users_set_default_quota(struct tdma_pool *pool, u64 quota)
{
	lockdep_assert_held(&pool->lock);

	pool->default_quota = quota;
	wake_up_all(&pool->waiters);
}

/* The pool has no references left, so only users with a quota and no account remain. */
void tdma_users_destroy(struct tdma_pool *pool)
{
	struct tdma_user *user;
	unsigned long uid;

	xa_for_each(&pool->users, uid, user) {
		WARN_ON(user->nr_accounts);
		xa_erase(&pool->users, uid);
		kfree(user);
	}
}
