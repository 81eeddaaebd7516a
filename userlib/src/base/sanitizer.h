/* SPDX-License-Identifier: MIT */
/*
 * Tells ASan and Valgrind which bytes the program may access. Both are detected
 * at run time, so the library needs no special build for them.
 */
#ifndef TDMA_BASE_SANITIZER_H
#define TDMA_BASE_SANITIZER_H

#include "base/util.h"

extern __internal bool tdma_sanitizer_active;

void tdma_sanitizer_init(void);
void tdma_sanitizer_mark(uintptr_t start, size_t size, bool accessible);
/* Makes LeakSanitizer look for pointers in memory that came from mmap(). */
void tdma_sanitizer_add_root(const void *start, size_t size);
/* A memcpy() that no sanitizer checks. Both addresses and @size are multiples of a word. */
void tdma_copy_unchecked(void *to, const void *from, size_t size);

static inline void tdma_mark_accessible(uintptr_t start, size_t size)
{
	if (unlikely(tdma_sanitizer_active))
		tdma_sanitizer_mark(start, size, true);
}

static inline void tdma_mark_inaccessible(uintptr_t start, size_t size)
{
	if (unlikely(tdma_sanitizer_active))
		tdma_sanitizer_mark(start, size, false);
}

#endif /* TDMA_BASE_SANITIZER_H */
