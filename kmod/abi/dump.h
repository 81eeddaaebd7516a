/* SPDX-License-Identifier: GPL-2.0-only */
/* The replies to netlink dumps. */
#ifndef TDMA_DUMP_H
#define TDMA_DUMP_H

#include <linux/netlink.h>
#include <linux/uidgid.h>

/**
 * struct tdma_dump - Who reads a dump, and how far it has got.
 * @uid: who opened the socket
 * @privileged: whether the reader may see other users
 * @pool: the first pool that is left to dump
 * @last_pool: the last one that was asked for
 * @cursor: the next client id, uid or granule; or the last event's sequence
 *
 * It holds no pointer, so anything may come or go between two calls.
 */
struct tdma_dump {
	kuid_t uid;
	bool privileged;
	u32 pool;
	u32 last_pool;
	unsigned long cursor;
};

static inline struct tdma_dump *tdma_dump_of(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct tdma_dump) > sizeof(cb->ctx));
	return (struct tdma_dump *)cb->ctx;
}

int tdma_dump_pools(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_clients(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_map(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_users(struct sk_buff *skb, struct netlink_callback *cb);
int tdma_dump_events(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* TDMA_DUMP_H */
