/* SPDX-License-Identifier: GPL-2.0-only */
/* The operations of a regular inode, on tdmafs or anonymous. */
#ifndef TDMA_FILE_OPS_H
#define TDMA_FILE_OPS_H

#include "core/file.h"

int tdma_inode_make_regular(struct inode *inode, struct tdma_pool *pool,
			    const struct tdma_account *payer, struct tdma_limit *limit,
			    bool anonymous);
void tdma_inode_evict(struct inode *inode);

#endif /* TDMA_FILE_OPS_H */
