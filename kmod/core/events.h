/* SPDX-License-Identifier: GPL-2.0-only */
/* The log of recent events, which netlink readers page through. */
#ifndef TDMA_EVENTS_H
#define TDMA_EVENTS_H

#include <tdma/netlink.h>

#include "core/alloc.h"
#include "core/client.h"
#include "core/pool.h"

/**
 * struct tdma_event - One thing that happened, and how the pool stood then.
 * @link: in tdma_event_log
 * @sequence: counts from 1
 * @time_ns: by the wall clock
 * @type: what happened
 * @pool: the pool's id
 * @stats: its figures
 * @uid: whose event it is; not valid if it is everybody's
 * @client: the client's id, or 0 if there is none
 * @pid: the client's, with a reference
 * @comm: the client's
 * @run: what is quarantined
 * @request: what was refused
 * @error: why, as a positive errno
 * @waited_ms: after how long
 * @charged_bytes: what the user held
 * @quota_bytes: and might hold
 */
struct tdma_event {
	struct list_head link;
	u64 sequence;
	u64 time_ns;
	enum tdma_event_type type;
	u32 pool;
	struct tdma_pool_stats stats;
	kuid_t uid;
	u32 client;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	struct tdma_run run;
	struct tdma_request request;
	u32 error;
	u64 waited_ms;
	u64 charged_bytes;
	u64 quota_bytes;
};

/* Oldest first. The lock nests inside pool->lock. */
extern struct list_head tdma_event_log;
extern struct mutex tdma_event_lock;

/* These need pool->lock. */
void tdma_events_note_failure(struct tdma_client *client, const struct tdma_request *request,
			      int err, ktime_t asking_since);
void tdma_events_note_promise(struct tdma_pool *pool, struct tdma_run run);
void tdma_events_note_quarantine(struct tdma_pool *pool, struct tdma_run run);

void tdma_events_stop(void);

#endif /* TDMA_EVENTS_H */
