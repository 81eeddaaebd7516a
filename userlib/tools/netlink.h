/* SPDX-License-Identifier: MIT */
/* Requests to the module, and its events. A function that returns no errno exits on failure. */
#ifndef TDMACTL_NETLINK_H
#define TDMACTL_NETLINK_H

#include "record.h"

bool module_is_loaded(void);
void require_module(void);

/* In a forked child, so that it gets a socket of its own. */
void forget_connection(void);

/* Whether the caller is privileged to see other users' clients and events. */
bool sees_every_user(void);

/* Fetch the records of the pool that the options name, or of all pools. */
struct records dump(enum tdma_cmd command);
struct records dump_clients_and_files(void);
struct records dump_events_after(uint64_t sequence);

/* The same, whichever pool the options name. */
struct records dump_every_pool(enum tdma_cmd command);

/*
 * Create, resize or destroy a pool, with the attributes that @request has. Returns 0 or the
 * kernel's negative errno. *@message is its reason, if any, and lasts until the next call.
 */
int change_pool(enum tdma_cmd command, const struct record *request, struct record *reply,
		const char **message);

/* A NULL @bytes puts the user back on the default. Returns 0 or the kernel's negative errno. */
int set_quota(uint32_t pool, uint32_t uid, const uint64_t *bytes);

/* @cgroup_fd is its directory, and TDMA_NO_QUOTA lifts it. Returns as set_quota() does. */
int set_cgroup_quota(int cgroup_fd, uint64_t bytes);

/* Free the cgroups' paths of all records so far. A command that runs for ever must. */
void forget_cgroups(void);

/* Subscribe once. Each wait then returns when there may be new events to dump. */
void listen_for_events(void);
void wait_for_events(void);

#endif /* TDMACTL_NETLINK_H */
