/* SPDX-License-Identifier: GPL-2.0-only */
/* The inodes and directories of tdmafs. */
#ifndef TDMA_DIR_H
#define TDMA_DIR_H

#include <linux/fs.h>

#include "core/limit.h"
#include "core/pool.h"

/**
 * struct tdma_super - One tdmafs filesystem: a superblock's s_fs_info.
 * @pool: where its files' granules come from, with a reference
 * @granules: counts those, against size=
 * @inodes: counts its inodes and their further links, against nr_inodes=
 * @uid: the root's owner when it was mounted, which /proc/mounts shows
 * @gid: likewise its group
 * @mode: and its permissions
 */
struct tdma_super {
	struct tdma_pool *pool;
	struct tdma_limit granules;
	struct tdma_limit inodes;
	kuid_t uid;
	kgid_t gid;
	umode_t mode;
};

struct inode *tdma_fs_new_inode(struct super_block *sb, const struct inode *dir, umode_t mode,
				dev_t device);
void tdma_fs_evict_inode(struct inode *inode);

#endif /* TDMA_DIR_H */
