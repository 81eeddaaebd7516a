/* SPDX-License-Identifier: GPL-2.0-only */
/* The netlink commands that create, resize and destroy pools. */
#ifndef TDMA_ADMIN_H
#define TDMA_ADMIN_H

#include <net/genetlink.h>
#include <tdma/netlink.h>

extern const struct nla_policy tdma_create_policy[TDMA_A_BELOW + 1];
extern const struct nla_policy tdma_resize_policy[TDMA_A_SIZE_BYTES + 1];

int tdma_admin_call(const struct genl_family *family, struct sk_buff *skb, struct genl_info *info);
int tdma_dump_progress(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* TDMA_ADMIN_H */
