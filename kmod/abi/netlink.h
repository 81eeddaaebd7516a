/* SPDX-License-Identifier: GPL-2.0-only */
/* The generic netlink family. */
#ifndef TDMA_NETLINK_H
#define TDMA_NETLINK_H

int tdma_netlink_register(void);
void tdma_netlink_unregister(void);

#endif /* TDMA_NETLINK_H */
