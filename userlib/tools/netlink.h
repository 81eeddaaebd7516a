/* SPDX-License-Identifier: MIT */
/* Requests to the module, and its events. A function that returns no errno exits on failure. */
#ifndef TDMACTL_NETLINK_H
#define TDMACTL_NETLINK_H

#include "record.h"

bool module_is_loaded(void);

/* Whether the caller is privileged to see other users' clients and events. */
bool sees_every_user(void);

/* Fetch the records of the pool that the options name, or of all pools. */
struct records dump(enum tdma_cmd command);
struct records dump_clients_and_files(void);
struct records dump_events_after(uint64_t sequence);

/* A NULL @bytes puts the user back on the default. Returns 0 or the kernel's negative errno. */
int set_quota(uint32_t pool, uint32_t uid, const uint64_t *bytes);

/* Subscribe once. Each wait then returns when there may be new events to dump. */
void listen_for_events(void);
void wait_for_events(void);

#endif /* TDMACTL_NETLINK_H */
