/* SPDX-License-Identifier: MIT */
/*
 * mprotect() or madvise() on part of a pool's window splits its mapping, and the kernel never
 * merges the parts again. A granule that was cut also keeps its table of small pages. Mapping the
 * range afresh undoes both, but would also undo what the program has set on a live buffer.
 */
#ifndef TDMA_CORE_REMAP_H
#define TDMA_CORE_REMAP_H

#include "arena/arena.h"

/* Merges the window's mappings wherever no buffer and no registration is. It needs the lock. */
void tdma_remap_unused(struct tdma_arena *arena);

#endif /* TDMA_CORE_REMAP_H */
