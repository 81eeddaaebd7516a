/* SPDX-License-Identifier: GPL-2.0-only */
/* Changing a file's size. Its inode must be locked for writing. */
#ifndef TDMA_RESIZE_H
#define TDMA_RESIZE_H

#include "core/file.h"
#include "core/request.h"

int tdma_file_fill(struct tdma_file *file, const struct tdma_request *request);
int tdma_file_reserve(struct tdma_file *file, loff_t size);
void tdma_file_trim(struct tdma_file *file, u32 count);
void tdma_file_zero_tail(struct tdma_file *file, loff_t end);
void tdma_file_set_size(struct tdma_file *file, loff_t size);
int tdma_file_resize(struct tdma_file *file, loff_t size);

#endif /* TDMA_RESIZE_H */
