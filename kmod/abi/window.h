/* SPDX-License-Identifier: GPL-2.0-only */
/* A client's mappings: its window onto the pool, and its idle bitmap. */
#ifndef TDMA_WINDOW_H
#define TDMA_WINDOW_H

#include "core/client.h"

int tdma_window_mmap(struct tdma_client *client, struct vm_area_struct *vma);
int tdma_idle_bitmap_mmap(struct tdma_client *client, struct vm_area_struct *vma);

#endif /* TDMA_WINDOW_H */
