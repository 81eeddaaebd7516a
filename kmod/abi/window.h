/* SPDX-License-Identifier: GPL-2.0-only */
/* A client's mappings of its pool. */
#ifndef TDMA_WINDOW_H
#define TDMA_WINDOW_H

#include "core/granule.h"

struct vm_area_struct;

int tdma_window_mmap(struct tdma_client *client, struct vm_area_struct *vma);
void tdma_window_unmap(struct tdma_client *client, struct tdma_run run);

#endif /* TDMA_WINDOW_H */
