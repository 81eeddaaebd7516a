/* SPDX-License-Identifier: GPL-2.0-only */
/* A holder: what granules are granted to. A client embeds one, and so does a file. */
#ifndef TDMA_HOLDER_H
#define TDMA_HOLDER_H

#include <linux/fs.h>
#include <linux/sched.h>

#include "core/account.h"
#include "core/pool.h"

/* In pool->holders, so that a search for clients need not pass every file. */
#define TDMA_MARK_CLIENT	XA_MARK_1

enum tdma_holder_kind {
	TDMA_HOLDER_CLIENT,
	TDMA_HOLDER_FILE,
};

/**
 * struct tdma_holder - An owner of granules. Only the last four change while registered.
 * @kind: what it is embedded in
 * @pool: its pool, with a reference
 * @id: its index in pool->holders
 * @account: its own, which is charged for what it allocates
 * @mapping: its own address space, so that unmapping a granule affects no other holder
 * @idle_bitmap: shared with userspace and indexed by granule->index, or NULL
 * @pid: the process that created it, with a reference
 * @comm: that process's name at the time
 * @count: the number of its granules in each state
 * @granules: a list of them all
 * @owned: with an idle bitmap, one like it of the granules that it owns; otherwise NULL
 * @last_used: when it was last granted memory, or seen to use its idle granules, in jiffies
 *
 * Invariants, where g is any granule with g->holder == this holder:
 *   pool->holders[id] == this holder
 *   count[s] == the number of g whose state is s
 *   g->account == account
 *   g is OWNED      =>  g->idle_bitmap == idle_bitmap
 *   g is OWNED      =>  its folio is at offset g->index of @mapping
 *   g is not OWNED  =>  its folio has no mapping
 */
struct tdma_holder {
	enum tdma_holder_kind kind;
	struct tdma_pool *pool;
	u32 id;
	struct tdma_account *account;
	struct address_space *mapping;
	unsigned long *idle_bitmap;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	u32 count[TDMA_GRANULE_STATES];
	struct list_head granules;
	unsigned long *owned;
	unsigned long last_used;
};

/* What stat() reports of a file, which is how userspace finds its name. @ino is never 0. */
struct tdma_file_id {
	dev_t dev;
	u64 ino;
	bool anonymous;
};

void tdma_holder_init(struct tdma_holder *holder, enum tdma_holder_kind kind,
		      struct tdma_pool *pool, struct address_space *mapping,
		      unsigned long *idle_bitmap);
void tdma_holder_destroy(struct tdma_holder *holder);
bool tdma_holder_creator_gone(const struct tdma_holder *holder);
struct tdma_file_id tdma_holder_file_id(const struct tdma_holder *holder);

/* These need pool->lock. */
int tdma_holder_register(struct tdma_holder *holder, const struct tdma_account *payer);
void tdma_holder_unregister(struct tdma_holder *holder);
void tdma_holder_count_in(struct tdma_holder *holder, u32 slot);
void tdma_holder_count_out(struct tdma_holder *holder, u32 slot);
u32 tdma_holder_count_idle(const struct tdma_holder *holder);
void tdma_holders_count_idle(struct tdma_pool *pool);
void tdma_holder_unmap(struct tdma_holder *holder, struct tdma_run run);
void tdma_holder_assert_valid(const struct tdma_holder *holder);

#endif /* TDMA_HOLDER_H */
