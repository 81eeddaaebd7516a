/* SPDX-License-Identifier: GPL-2.0-only */
/* The generic netlink family. */
#ifndef TDMA_NETLINK_H
#define TDMA_NETLINK_H

#include <net/genetlink.h>

extern struct genl_family tdma_family;

int tdma_netlink_register(void);
void tdma_netlink_unregister(void);
void tdma_netlink_announce(void);

#endif /* TDMA_NETLINK_H */
