/* SPDX-License-Identifier: GPL-2.0-only */
/* The log of recent events. */
#ifndef TDMA_EVENTS_H
#define TDMA_EVENTS_H

#include <linux/notifier.h>
#include <tdma/netlink.h>

#include "core/holder.h"
#include "core/request.h"

/**
 * struct tdma_event - One event, with a snapshot of its pool. It points to no pool or holder.
 * @link: in tdma_event_log
 * @sequence: counts from 1, over all pools
 * @time_ns: CLOCK_REALTIME
 * @type: what happened
 * @pool_id: where it happened
 * @stats: the pool's counters at the time
 * @uid: the user that it concerns, or INVALID_UID if everybody may see it
 * @cgroup: the directory of the cgroup that it concerns, with a reference, or NULL
 * @holder_id: the holder that it concerns, or 0
 * @file: that holder, if it is a file; otherwise zeroes
 * @pid: that holder's creator, or who failed to grow a file; with a reference
 * @comm: that process's name
 * @run: for a quarantine event, the granules
 * @request: for a failed allocation, what was asked for
 * @error: why it failed, as a negative errno
 * @waited_ms: how long it had waited
 * @charged_bytes: the user's usage at the time
 * @quota_bytes: the user's quota at the time
 * @exceeded: the quota that refused the request, if one did; otherwise zeroes
 */
struct tdma_event {
	struct list_head link;
	u64 sequence;
	u64 time_ns;
	enum tdma_event_type type;
	u32 pool_id;
	struct tdma_pool_stats stats;
	kuid_t uid;
	struct kernfs_node *cgroup;
	u32 holder_id;
	struct tdma_file_id file;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	struct tdma_run run;
	struct tdma_request request;
	int error;
	u64 waited_ms;
	u64 charged_bytes;
	u64 quota_bytes;
	struct tdma_quota exceeded;
};

/* In order of sequence. Readers take the lock, which nests inside pool->lock. */
extern struct list_head tdma_event_log;
extern struct mutex tdma_event_lock;

/* These need pool->lock. */
void tdma_events_log_failure(struct tdma_holder *holder, const struct tdma_request *request,
			     int err, ktime_t start);
void tdma_events_log_low_memory(struct tdma_pool *pool);
void tdma_events_log_quarantine(struct tdma_pool *pool, struct tdma_run run);

/* A listener is called after each event, under that pool's lock, and is passed no data. */
int tdma_events_register_listener(struct notifier_block *listener);
void tdma_events_unregister_listener(struct notifier_block *listener);

void tdma_events_clear(void);

#endif /* TDMA_EVENTS_H */
