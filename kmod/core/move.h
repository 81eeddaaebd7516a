/* SPDX-License-Identifier: GPL-2.0-only */
/* Moving a file that cannot grow where it is. Its inode must be locked for writing. */
#ifndef TDMA_MOVE_H
#define TDMA_MOVE_H

#include "core/file.h"

bool tdma_file_held(struct tdma_file *file);
int tdma_file_move(struct tdma_file *file, u32 count, bool reclaim);

/* This needs pool->lock, and breathes. */
bool tdma_file_find_place(const struct tdma_file *file, u32 count, bool reclaim,
			  struct tdma_run *place);

#endif /* TDMA_MOVE_H */
