/* SPDX-License-Identifier: GPL-2.0-only */
/* Idle granules: those that their owner has marked as spare. */
#ifndef TDMA_IDLE_H
#define TDMA_IDLE_H

#include <linux/types.h>

struct tdma_client;
struct tdma_pool;
struct vm_area_struct;

size_t tdma_idle_bitmap_size(const struct tdma_pool *pool);
int tdma_idle_mmap(struct tdma_client *client, struct vm_area_struct *vma);
bool tdma_idle_marked(const struct tdma_pool *pool, u32 index);
u32 tdma_idle_clear_run(struct tdma_pool *pool, u32 first, u32 end);

#endif /* TDMA_IDLE_H */
