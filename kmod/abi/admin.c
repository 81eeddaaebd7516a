// SPDX-License-Identifier: GPL-2.0-only
/*
 * The netlink commands that create, resize and destroy pools. They take turns, so a pool
 * that one of them finds stays until it is done. A refusal's words go in a reply, because
 * older kernels have no room for a formatted message in an acknowledgment.
 */
#include <linux/module.h>

#include "abi/admin.h"
#include "abi/device.h"
#include "abi/dump.h"
#include "core/capacity.h"
#include "core/lifecycle.h"
#include "core/pool_list.h"
#include "mem/params.h"

#define TDMA_NO_POOL	UINT_MAX

static DEFINE_MUTEX(tdma_admin_lock);		/* outside every other lock */
static DEFINE_SPINLOCK(tdma_running_lock);	/* protects tdma_running */
static const struct tdma_spec *tdma_running;	/* the create or resize that is under way */

const struct nla_policy tdma_create_policy[] = {
	[TDMA_A_POOL] = { .type = NLA_U32 },
	[TDMA_A_NODE] = { .type = NLA_U32 },
	[TDMA_A_LAYOUT] = NLA_POLICY_MAX(NLA_U32, TDMA_LAYOUT_SCATTERED),
	[TDMA_A_SIZE_BYTES] = { .type = NLA_U64 },
	[TDMA_A_MAX_BYTES] = { .type = NLA_U64 },
	[TDMA_A_BELOW] = { .type = NLA_U64 },
};

const struct nla_policy tdma_resize_policy[] = {
	[TDMA_A_POOL] = { .type = NLA_U32 },
	[TDMA_A_SIZE_BYTES] = { .type = NLA_U64 },
};

static void tdma_set_running(const struct tdma_spec *spec)
{
	spin_lock(&tdma_running_lock);
	tdma_running = spec;
	spin_unlock(&tdma_running_lock);
}

/* The list's reference keeps the pool, since only the lock's holder can remove it. */
static struct tdma_pool *tdma_find_pool(u32 id)
{
	struct tdma_pool *pool = tdma_pools_get_by_id(id);

	lockdep_assert_held(&tdma_admin_lock);

	if (pool)
		tdma_pool_put(pool);
	return pool;
}

/* Treat @attr, if it is given, as the module parameter @name. */
static int tdma_read_param(struct tdma_spec *spec, const char *name, const struct nlattr *attr)
{
	char text[24];
	u64 value;

	if (!attr)
		return 0;
	value = nla_len(attr) == sizeof(u32) ? nla_get_u32(attr) : nla_get_u64(attr);
	if (value && IS_ALIGNED(value, SZ_1M) && nla_len(attr) != sizeof(u32))
		snprintf(text, sizeof(text), "%lluM", value / SZ_1M);
	else
		snprintf(text, sizeof(text), "%llu", value);
	return tdma_params_set(spec, name, text);
}

static int tdma_choose_id(struct tdma_spec *spec, const struct nlattr *wanted)
{
	u32 id = 0;

	if (wanted && spec->id >= TDMA_MAX_POOLS)
		return tdma_refuse(spec, -EINVAL, "a pool's number is at most %u",
				   TDMA_MAX_POOLS - 1);
	if (wanted)
		return tdma_find_pool(spec->id) ?
		       tdma_refuse(spec, -EEXIST, "pool %u exists already", spec->id) : 0;
	while (tdma_find_pool(id))
		id++;
	if (id == TDMA_MAX_POOLS)
		return tdma_refuse(spec, -ENFILE, "there are %u pools, which is the most", id);
	spec->id = id;
	return 0;
}

static int tdma_create(struct tdma_spec *spec, struct nlattr **attrs)
{
	struct tdma_pool *pool;
	int err;

	if (attrs[TDMA_A_LAYOUT])
		spec->layout = nla_get_u32(attrs[TDMA_A_LAYOUT]);
	err = tdma_read_param(spec, "max", attrs[TDMA_A_MAX_BYTES]) ?:
	      tdma_read_param(spec, "size", attrs[TDMA_A_SIZE_BYTES]) ?:
	      tdma_read_param(spec, "node", attrs[TDMA_A_NODE]) ?:
	      tdma_read_param(spec, "below", attrs[TDMA_A_BELOW]) ?:
	      tdma_params_check(spec) ?: tdma_choose_id(spec, attrs[TDMA_A_POOL]);
	if (err)
		return err;

	tdma_set_running(spec);
	pool = tdma_pool_create(spec);
	tdma_set_running(NULL);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	err = tdma_device_add(pool);
	if (err) {
		tdma_pool_destroy(pool);
		return tdma_refuse(spec, err, "cannot add its device (%pe)", ERR_PTR(err));
	}
	tdma_pools_add(pool);
	tdma_device_announce(pool);
	return 0;
}

static int tdma_resize(struct tdma_pool *pool, struct tdma_spec *spec, const struct nlattr *size)
{
	int err;

	spec->layout = pool->region.layout;
	spec->max = tdma_pool_window_size(pool);
	err = tdma_read_param(spec, "size", size) ?: tdma_params_check(spec);
	if (err)
		return err;

	tdma_spec_progress(spec, READ_ONCE(pool->capacity));
	tdma_set_running(spec);
	err = tdma_pool_resize(pool, spec);
	tdma_set_running(NULL);
	return err;
}

static int tdma_destroy(struct tdma_pool *pool, const struct tdma_spec *spec)
{
	int err = tdma_pool_close(pool, spec);

	if (err)
		return err;
	tdma_pools_remove(pool);
	tdma_device_remove(pool);
	tdma_pool_destroy(pool);
	pr_info("pool %u is destroyed\n", spec->id);
	return 0;
}

static int tdma_carry_out(struct genl_info *info, struct tdma_spec *spec)
{
	struct tdma_pool *pool;

	if (info->genlhdr->cmd == TDMA_CMD_CREATE_POOL)
		return tdma_create(spec, info->attrs);
	pool = tdma_find_pool(spec->id);
	if (!pool)
		return tdma_refuse(spec, -ENODEV, "there is no pool %u", spec->id);
	if (info->genlhdr->cmd == TDMA_CMD_RESIZE_POOL)
		return tdma_resize(pool, spec, info->attrs[TDMA_A_SIZE_BYTES]);
	return tdma_destroy(pool, spec);
}

static int tdma_put_sizes(struct sk_buff *skb, u32 total, u32 size)
{
	return nla_put_u64_64bit(skb, TDMA_A_TOTAL_BYTES, tdma_bytes(total), TDMA_A_PAD) ?:
	       nla_put_u64_64bit(skb, TDMA_A_SIZE_BYTES, tdma_bytes(size), TDMA_A_PAD);
}

/* The buffer has room for all of this. */
static void tdma_put_outcome(struct sk_buff *reply, const struct tdma_spec *spec, int err)
{
	struct tdma_pool *pool = tdma_pools_get_by_id(spec->id);

	if (spec->id != TDMA_NO_POOL)
		nla_put_u32(reply, TDMA_A_POOL, spec->id);
	if (pool) {
		tdma_put_sizes(reply, READ_ONCE(pool->capacity), READ_ONCE(pool->size));
		tdma_pool_put(pool);
	}
	if (err)
		nla_put_string(reply, TDMA_A_MESSAGE, spec->report->message);
}

static int tdma_take_turn(struct genl_info *info, struct sk_buff *reply)
{
	const struct nlattr *id = info->attrs[TDMA_A_POOL];
	struct tdma_report report = {};
	struct tdma_spec spec;
	int err;

	tdma_params_init(&spec, id ? nla_get_u32(id) : TDMA_NO_POOL, &report);
	if (mutex_lock_interruptible(&tdma_admin_lock)) {
		err = tdma_refuse(&spec, -EINTR, "interrupted while another change was running");
		tdma_put_outcome(reply, &spec, err);
		return err;
	}
	err = tdma_carry_out(info, &spec);
	tdma_put_outcome(reply, &spec, err);
	mutex_unlock(&tdma_admin_lock);
	return err;
}

/* The reply is allocated first, so that no call does its work and then fails for lack of one. */
static int tdma_answer(const struct genl_family *family, struct genl_info *info)
{
	struct sk_buff *reply = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *message = NULL;
	int err;

	if (reply)
		message = genlmsg_put_reply(reply, info, family, 0, info->genlhdr->cmd);
	if (!message) {
		nlmsg_free(reply);
		return -ENOMEM;
	}
	err = tdma_take_turn(info, reply);
	genlmsg_end(reply, message);
	/* This fails only if the caller has gone, or has let its socket fill up. */
	genlmsg_reply(reply, info);
	return err;
}

int tdma_admin_call(const struct genl_family *family, struct sk_buff *skb, struct genl_info *info)
{
	u8 command = info->genlhdr->cmd;
	int err;

	if (!netlink_capable(skb, CAP_SYS_ADMIN))
		return -EPERM;
	if ((command != TDMA_CMD_CREATE_POOL && GENL_REQ_ATTR_CHECK(info, TDMA_A_POOL)) ||
	    (command != TDMA_CMD_DESTROY_POOL && GENL_REQ_ATTR_CHECK(info, TDMA_A_SIZE_BYTES)))
		return -EINVAL;
	/* Devices are set up after netlink, and taken down before it. */
	if (THIS_MODULE->state == MODULE_STATE_COMING || !try_module_get(THIS_MODULE))
		return -ENODEV;
	err = tdma_answer(family, info);
	/* Netlink takes -EINTR to mean that a dump has begun, and does not acknowledge it. */
	if (err == -EINTR)
		netlink_ack(skb, (struct nlmsghdr *)info->nlhdr, err, NULL);
	/* An unload now waits for this call, when it unregisters the family. */
	module_put(THIS_MODULE);
	return err;
}

int tdma_dump_progress(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tdma_dump *dump = tdma_dump_of(cb);
	u32 id = TDMA_NO_POOL, total = 0, size = 0;
	void *message;

	spin_lock(&tdma_running_lock);
	if (tdma_running) {
		id = tdma_running->id;
		total = READ_ONCE(tdma_running->report->granules);
		size = tdma_running->size >> TDMA_GRANULE_SHIFT;
	}
	spin_unlock(&tdma_running_lock);
	if (id == TDMA_NO_POOL || id < dump->pool_id || id > dump->last_pool_id)
		return 0;

	message = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, dump->family,
			      NLM_F_MULTI, TDMA_CMD_GET_PROGRESS);
	if (!message || nla_put_u32(skb, TDMA_A_POOL, id) || tdma_put_sizes(skb, total, size)) {
		genlmsg_cancel(skb, message);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, message);
	return 0;
}
