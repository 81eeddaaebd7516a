/* SPDX-License-Identifier: GPL-2.0-only */
/* The replies to netlink dumps. */
#ifndef TDMA_DUMP_H
#define TDMA_DUMP_H

#include <linux/uidgid.h>
#include <net/genetlink.h>

/**
 * struct tdma_dump - Who reads a dump, and how far it has got.
 * @family: for the replies' headers
 * @uid: who opened the socket
 * @privileged: whether the reader may see other users
 * @pool_id: the pool being dumped, or where to look for the next one
 * @last_pool_id: the last pool that was asked for
 * @cursor: the next holder id, uid or slot in that pool; the next cgroup's id; or the last
 *	event's sequence
 *
 * It points to no pool, holder or account, so those may come and go between two calls.
 */
struct tdma_dump {
	const struct genl_family *family;
	kuid_t uid;
	bool privileged;
	u32 pool_id;
	u32 last_pool_id;
	unsigned long cursor;
};

static inline struct tdma_dump *tdma_dump_of(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct tdma_dump) > sizeof(cb->ctx));
	return (struct tdma_dump *)cb->ctx;
}

int tdma_dump_pools(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_clients(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_files(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_map(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_users(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_cgroups(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_events(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* TDMA_DUMP_H */
