/* SPDX-License-Identifier: GPL-2.0-only */
/* A client: the holder that one open() of /dev/tdmaN creates. */
#ifndef TDMA_CLIENT_H
#define TDMA_CLIENT_H

#include "core/holder.h"

/**
 * struct tdma_client - One open file. It owns its inode and its holder's two bitmaps.
 * @holder: what its granules are granted to
 * @inode: provides the holder's address space
 *
 * A client's window covers the whole table, so that its offsets are the pool's:
 *   pool->granules[slot].index == slot, for each granule that it owns
 */
struct tdma_client {
	struct tdma_holder holder;
	struct inode *inode;
};

/* What a client holds. Idle bytes are part of the used ones. */
struct tdma_client_stats {
	u64 used_bytes;
	u64 idle_bytes;
	u64 exported_bytes;
	u64 quarantined_bytes;
};

static inline struct tdma_client *tdma_client_of(struct tdma_holder *holder)
{
	VM_WARN_ON_ONCE(holder->kind != TDMA_HOLDER_CLIENT);

	return container_of(holder, struct tdma_client, holder);
}

int tdma_client_fs_mount(void);
void tdma_client_fs_unmount(void);
size_t tdma_client_idle_bitmap_size(const struct tdma_pool *pool);
struct tdma_client *tdma_client_create(struct tdma_pool *pool);
void tdma_client_destroy(struct tdma_client *client);
void tdma_client_read_stats(const struct tdma_client *client, struct tdma_client_stats *stats);

#endif /* TDMA_CLIENT_H */
