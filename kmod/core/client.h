/* SPDX-License-Identifier: GPL-2.0-only */
/* A client: one open() of a pool. */
#ifndef TDMA_CLIENT_H
#define TDMA_CLIENT_H

#include <linux/fs.h>
#include <linux/sched.h>

#include "core/granule.h"

/**
 * struct tdma_client - One open file. All but @count is fixed once it is published.
 * @pool: its pool
 * @account: its opener's, which pays for what it allocates
 * @inode: gives it an address space of its own, so that an unmap hits only it
 * @idle: its idle bitmap, which userspace writes to
 * @id: its key in pool->clients
 * @pid: the process that opened it
 * @comm: that process's name at the time
 * @count: its granules in each state; meaningless for free and retired ones
 */
struct tdma_client {
	struct tdma_pool *pool;
	struct tdma_account *account;
	struct inode *inode;
	unsigned long *idle;
	u32 id;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	u32 count[TDMA_GRANULE_STATES];
};

/* What a client holds. Idle bytes are part of the used ones. */
struct tdma_client_stats {
	u64 used_bytes;
	u64 idle_bytes;
	u64 exported_bytes;
	u64 quarantined_bytes;
};

int tdma_client_fs_mount(void);
void tdma_client_fs_unmount(void);
struct tdma_client *tdma_client_create(struct tdma_pool *pool);
void tdma_client_destroy(struct tdma_client *client);
void tdma_client_read_stats(const struct tdma_client *client, struct tdma_client_stats *stats);

#endif /* TDMA_CLIENT_H */
