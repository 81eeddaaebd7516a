/* SPDX-License-Identifier: GPL-2.0-only */
/* A file: the holder behind a regular inode of tdmafs, or an anonymous one. */
#ifndef TDMA_FILE_H
#define TDMA_FILE_H

#include "core/holder.h"
#include "core/limit.h"

/**
 * struct tdma_file - Granules whose bytes are an inode's.
 * @holder: what its granules are granted to
 * @inode: its owner, which provides the address space and the size, and outlives it
 * @limit: counts its granules, with those of the other files on its mount
 * @anonymous: it has no name, and its size is fixed
 * @run: its granules. This changes only with the inode locked for writing.
 * @slots: in a scattered pool, the slot of each, by index. Only @run's count is used then.
 * @headroom: free granules behind it, which other requests take last. Under pool->lock.
 * @map_lock: held while it moves or shrinks, and by mmap(), but never across a user copy
 * @mappings: the number of its VMAs. It rises from 0 only under @map_lock.
 *
 * Invariants, while the inode is not locked for writing:
 *   holder.count[OWNED] == run.count, and holder.count[PENDING] == 0
 *   pool->granules[tdma_file_slot(i)].index == i, for each i < run.count
 *   i_size <= tdma_bytes(run.count), and each granule wholly beyond i_size is zero
 */
struct tdma_file {
	struct tdma_holder holder;
	struct inode *inode;
	struct tdma_limit *limit;
	bool anonymous;
	struct tdma_run run;
	struct xarray slots;
	struct tdma_run headroom;
	struct mutex map_lock; /* the order is at the top of pool.h */
	atomic_t mappings;
};

/**
 * struct tdma_file_stats - A snapshot of a file.
 * @size: its length in bytes
 * @used_bytes: its pending and owned granules
 * @exported_bytes: those that it gave up while a dma-buf used them
 * @quarantined_bytes: those that it gave up while they were pinned
 * @dev: with @ino, identifies it in stat(), /proc/PID/fd and /proc/PID/maps
 * @ino: its inode's number
 * @links: the number of its names: 0 if it is deleted or anonymous
 */
struct tdma_file_stats {
	u64 size;
	u64 used_bytes;
	u64 exported_bytes;
	u64 quarantined_bytes;
	dev_t dev;
	u64 ino;
	u32 links;
};

static inline struct tdma_file *tdma_file_of(struct tdma_holder *holder)
{
	VM_WARN_ON_ONCE(holder->kind != TDMA_HOLDER_FILE);

	return container_of(holder, struct tdma_file, holder);
}

struct tdma_file *tdma_file_create(struct tdma_pool *pool, const struct tdma_account *payer,
				   struct inode *inode, struct tdma_limit *limit, bool anonymous);
void tdma_file_destroy(struct tdma_file *file);

/* mmap() holds the file in place with the first. A copy of a VMA that exists uses the second. */
int tdma_file_add_mapping(struct tdma_file *file);
void tdma_file_dup_mapping(struct tdma_file *file);
void tdma_file_drop_mapping(struct tdma_file *file);

u32 tdma_file_slot(struct tdma_file *file, u32 index);
size_t tdma_file_span(struct tdma_file *file, loff_t pos, size_t length, void **address);

/* These need pool->lock, under which a registered file and its inode stay alive. */
void tdma_file_revoke(struct tdma_file *file, u32 index, u32 end);
void tdma_file_set_headroom(struct tdma_file *file, u32 count);
void tdma_file_read_stats(const struct tdma_file *file, struct tdma_file_stats *stats);

#endif /* TDMA_FILE_H */
