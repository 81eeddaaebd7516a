/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BASE_DISCARD_H
#define TDMA_BASE_DISCARD_H

#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

/*
 * Gives the kernel the pages that lie wholly in a range of private memory. They then read as zero,
 * unless they are locked, and cost nothing until they are written again.
 */
static inline void tdma_discard(void *start, size_t size)
{
	uintptr_t first = align_up((uintptr_t)start, getpagesize());
	uintptr_t end = align_down((uintptr_t)start + size, getpagesize());

	if (first < end)
		madvise((void *)first, end - first, MADV_DONTNEED);
}

#endif /* TDMA_BASE_DISCARD_H */
