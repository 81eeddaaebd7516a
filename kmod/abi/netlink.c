// SPDX-License-Identifier: GPL-2.0-only
/*
 * The generic netlink family: its commands, who may use them, and the multicast
 * that announces new events. dump.c writes the replies.
 */
#include <linux/module.h>
#include <net/genetlink.h>
#include <net/sock.h>
#include <tdma/netlink.h>

#include "abi/admin.h"
#include "abi/dump.h"
#include "abi/netlink.h"
#include "core/account.h"
#include "core/events.h"
#include "core/pool_list.h"

static struct genl_family tdma_family;

/* Reading without privilege is normal, so it must not leave a denial in the audit log. */
static bool tdma_may_see_all(const struct sk_buff *request)
{
	return ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN) &&
	       netlink_capable(request, CAP_SYS_ADMIN);
}

/* Get the pool that a request names. The caller must put it. */
static struct tdma_pool *tdma_get_named_pool(const struct nlattr *id,
					     struct netlink_ext_ack *extack)
{
	struct tdma_pool *pool = tdma_pools_get_by_id(nla_get_u32(id));

	if (pool)
		return pool;
	NL_SET_ERR_MSG_ATTR(extack, id, "no such pool");
	return ERR_PTR(-ENODEV);
}

/* Generic netlink has checked the request against the command's policy. */
static int tdma_start_dump(struct netlink_callback *cb)
{
	const struct nlattr *id = nlmsg_find_attr(cb->nlh, GENL_HDRLEN, TDMA_A_POOL);
	const struct nlattr *after = nlmsg_find_attr(cb->nlh, GENL_HDRLEN, TDMA_A_SEQUENCE);

	/* The load may still fail, and would then free the module under an unfinished dump. */
	if (THIS_MODULE->state == MODULE_STATE_COMING)
		return -ENODEV;
	if (id) {
		struct tdma_pool *pool = tdma_get_named_pool(id, cb->extack);

		if (IS_ERR(pool))
			return PTR_ERR(pool);
		tdma_pool_put(pool);
	}
	*tdma_dump_of(cb) = (struct tdma_dump){
		.family = &tdma_family,
		.uid = NETLINK_CB(cb->skb).sk->sk_uid,
		.privileged = tdma_may_see_all(cb->skb),
		.pool_id = id ? nla_get_u32(id) : 0,
		.last_pool_id = id ? nla_get_u32(id) : U32_MAX,
		.cursor = after ? nla_get_u64(after) : 0,
	};
	return 0;
}

static int tdma_set_quota(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *limit = info->attrs[TDMA_A_QUOTA_BYTES];
	u64 quota = limit ? nla_get_u64(limit) : 0;
	struct tdma_pool *pool;
	kuid_t uid;
	int err;

	/* GENL_ADMIN_PERM would ask for CAP_NET_ADMIN, which does not cover memory. */
	if (!netlink_capable(skb, CAP_SYS_ADMIN))
		return -EPERM;
	if (GENL_REQ_ATTR_CHECK(info, TDMA_A_POOL) || GENL_REQ_ATTR_CHECK(info, TDMA_A_UID))
		return -EINVAL;
	pool = tdma_get_named_pool(info->attrs[TDMA_A_POOL], info->extack);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	uid = make_kuid(current_user_ns(), nla_get_u32(info->attrs[TDMA_A_UID]));
	if (!uid_valid(uid)) {
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[TDMA_A_UID], "not a valid uid");
		err = -EINVAL;
		goto put_pool;
	}

	mutex_lock(&pool->lock);
	err = tdma_users_set_quota(pool, uid, limit ? &quota : NULL);
	mutex_unlock(&pool->lock);
put_pool:
	tdma_pool_put(pool);
	return err;
}

static int tdma_admin(struct sk_buff *skb, struct genl_info *info)
{
	return tdma_admin_call(&tdma_family, skb, info);
}

static int tdma_set_cgroup_quota(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *limit = info->attrs[TDMA_A_QUOTA_BYTES];
	const struct nlattr *fd = info->attrs[TDMA_A_CGROUP_FD];
	int err;

	if (!netlink_capable(skb, CAP_SYS_ADMIN))
		return -EPERM;
	if (GENL_REQ_ATTR_CHECK(info, TDMA_A_CGROUP_FD))
		return -EINVAL;
	err = tdma_cgroups_set_quota(nla_get_s32(fd), limit ? nla_get_u64(limit) : TDMA_NO_QUOTA);
	if (err == -EBADF)
		NL_SET_ERR_MSG_ATTR(info->extack, fd, "not a cgroup2 directory");
	return err;
}

static const struct nla_policy tdma_cgroup_quota_policy[] = {
	[TDMA_A_QUOTA_BYTES] = { .type = NLA_U64 },
	[TDMA_A_CGROUP_FD] = { .type = NLA_S32 },
};

static const struct nla_policy tdma_pool_policy[] = {
	[TDMA_A_POOL] = { .type = NLA_U32 },
};

static const struct nla_policy tdma_events_policy[] = {
	[TDMA_A_POOL] = { .type = NLA_U32 },
	[TDMA_A_SEQUENCE] = { .type = NLA_U64 },
};

static const struct nla_policy tdma_quota_policy[] = {
	[TDMA_A_POOL] = { .type = NLA_U32 },
	[TDMA_A_UID] = { .type = NLA_U32 },
	[TDMA_A_QUOTA_BYTES] = { .type = NLA_U64 },
};

/* Anybody may dump; what they are shown depends on who they are. */
#define TDMA_DUMP_OP(command, dump, rules, last_attr) {				\
	.cmd = (command),							\
	.start = tdma_start_dump,						\
	.dumpit = (dump),							\
	.policy = (rules),							\
	.maxattr = (last_attr),							\
}

/* These need CAP_SYS_ADMIN. */
#define TDMA_ADMIN_OP(command, rules, last_attr) {				\
	.cmd = (command),							\
	.doit = tdma_admin,							\
	.policy = (rules),							\
	.maxattr = (last_attr),							\
}

static const struct genl_ops tdma_genl_ops[] = {
	TDMA_DUMP_OP(TDMA_CMD_GET_POOLS, tdma_dump_pools, tdma_pool_policy, TDMA_A_POOL),
	TDMA_DUMP_OP(TDMA_CMD_GET_CLIENTS, tdma_dump_clients, tdma_pool_policy, TDMA_A_POOL),
	TDMA_DUMP_OP(TDMA_CMD_GET_MAP, tdma_dump_map, tdma_pool_policy, TDMA_A_POOL),
	TDMA_DUMP_OP(TDMA_CMD_GET_USERS, tdma_dump_users, tdma_pool_policy, TDMA_A_POOL),
	{
		.cmd = TDMA_CMD_SET_QUOTA,	/* needs CAP_SYS_ADMIN */
		.doit = tdma_set_quota,
		.policy = tdma_quota_policy,
		.maxattr = TDMA_A_QUOTA_BYTES,
	},
	TDMA_DUMP_OP(TDMA_CMD_GET_EVENTS, tdma_dump_events, tdma_events_policy, TDMA_A_SEQUENCE),
	TDMA_DUMP_OP(TDMA_CMD_GET_FILES, tdma_dump_files, tdma_pool_policy, TDMA_A_POOL),
	TDMA_ADMIN_OP(TDMA_CMD_CREATE_POOL, tdma_create_policy, TDMA_A_BELOW),
	TDMA_ADMIN_OP(TDMA_CMD_RESIZE_POOL, tdma_resize_policy, TDMA_A_SIZE_BYTES),
	TDMA_ADMIN_OP(TDMA_CMD_DESTROY_POOL, tdma_pool_policy, TDMA_A_POOL),
	TDMA_DUMP_OP(TDMA_CMD_GET_PROGRESS, tdma_dump_progress, tdma_pool_policy, TDMA_A_POOL),
	TDMA_DUMP_OP(TDMA_CMD_GET_CGROUPS, tdma_dump_cgroups, tdma_pool_policy, TDMA_A_PAD),
	{
		.cmd = TDMA_CMD_SET_CGROUP_QUOTA,	/* needs CAP_SYS_ADMIN */
		.doit = tdma_set_cgroup_quota,
		.policy = tdma_cgroup_quota_policy,
		.maxattr = TDMA_A_CGROUP_FD,
	},
};

static const struct genl_multicast_group tdma_genl_groups[] = {
	{ .name = TDMA_GENL_EVENTS },
};

static struct genl_family tdma_family __ro_after_init = {
	.name = TDMA_GENL_NAME,
	.version = TDMA_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,	/* so that waiting for a pool's lock blocks no other family */
	.ops = tdma_genl_ops,
	.n_ops = ARRAY_SIZE(tdma_genl_ops),
	.mcgrps = tdma_genl_groups,
	.n_mcgrps = ARRAY_SIZE(tdma_genl_groups),
};

/* Avoid genlmsg_multicast_allns(), whose arguments and locking vary even among stable kernels. */
static void tdma_announce_worker(struct work_struct *work)
{
	struct sk_buff *skb = genlmsg_new(0, GFP_KERNEL);
	struct net *net;

	if (!skb || !genlmsg_put(skb, 0, 0, &tdma_family, 0, TDMA_CMD_NEW_EVENTS))
		goto free;

	rcu_read_lock();
	for_each_net_rcu(net) {
		struct sk_buff *copy = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);

		if (copy)
			genlmsg_multicast_netns(&tdma_family, net, copy, 0, 0, GFP_ATOMIC);
	}
	rcu_read_unlock();
free:
	nlmsg_free(skb);
}

static DECLARE_DELAYED_WORK(tdma_announce_work, tdma_announce_worker);

/* The delay merges a burst of events into one multicast for each tick. */
static int tdma_announce_event(struct notifier_block *listener, unsigned long action, void *data)
{
	schedule_delayed_work(&tdma_announce_work, 1);
	return NOTIFY_OK;
}

static struct notifier_block tdma_event_listener = {
	.notifier_call = tdma_announce_event,
};

int __init tdma_netlink_register(void)
{
	int err = genl_register_family(&tdma_family);

	if (err)
		return err;
	err = tdma_events_register_listener(&tdma_event_listener);
	if (err)
		genl_unregister_family(&tdma_family);
	return err;
}

/* No dump is in progress, because each has a reference to the module. */
void tdma_netlink_unregister(void)
{
	tdma_events_unregister_listener(&tdma_event_listener);
	cancel_delayed_work_sync(&tdma_announce_work);
	genl_unregister_family(&tdma_family);
}
