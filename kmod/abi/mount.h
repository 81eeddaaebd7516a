/* SPDX-License-Identifier: GPL-2.0-only */
/* tdmafs, the filesystem over one pool. */
#ifndef TDMA_MOUNT_H
#define TDMA_MOUNT_H

int tdma_fs_register(void);
void tdma_fs_unregister(void);

#endif /* TDMA_MOUNT_H */
