/* SPDX-License-Identifier: MIT */
/*
 * Shows buffer bounds to ASan and Valgrind. Both are detected at run time, so
 * the library needs no special build for them.
 */
#ifndef TDMA_TRACK_H
#define TDMA_TRACK_H

#include "base/util.h"

extern __internal bool tdma_tracking;

void tdma_track_init(void);
void tdma_track_mark(uintptr_t start, size_t size, bool accessible);
/* Has the leak checker look for pointers in memory that came from mmap(). */
void tdma_track_pointers(const void *start, size_t size);
/* A memcpy() that no checker sees. Both addresses and @size are multiples of a word. */
void tdma_track_copy_unseen(void *to, const void *from, size_t size);

static inline void tdma_track_show(uintptr_t start, size_t size)
{
	if (unlikely(tdma_tracking))
		tdma_track_mark(start, size, true);
}

static inline void tdma_track_hide(uintptr_t start, size_t size)
{
	if (unlikely(tdma_tracking))
		tdma_track_mark(start, size, false);
}

#endif /* TDMA_TRACK_H */
