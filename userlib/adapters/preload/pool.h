/* SPDX-License-Identifier: MIT */
/* The pool's side of the malloc family. Every call here keeps errno. */
#ifndef TDMA_PRELOAD_POOL_H
#define TDMA_PRELOAD_POOL_H

#include <stdatomic.h>

#include <tdma/tdma.h>

#include "next.h"

/* The lowest and the highest buffer so far. Other memory may lie between them after a fork. */
extern INTERNAL atomic_uintptr_t pool_lowest, pool_highest;

/* Relaxed loads do: whatever gave this thread @ptr also gave it bounds that include @ptr. */
static inline bool may_be_in_pool(const void *ptr)
{
	uintptr_t at = (uintptr_t)ptr;
	uintptr_t lowest = atomic_load_explicit(&pool_lowest, memory_order_relaxed);

	return __builtin_expect(at >= lowest, 0) &&
	       at <= atomic_load_explicit(&pool_highest, memory_order_relaxed);
}

/* If these return NULL, ask the next allocator, and pass its answer through pool_note_spill(). */
void *pool_alloc(size_t size, size_t align, unsigned int flags);
void *pool_realloc(void *ptr, size_t size);

/* If @ptr stands in for a buffer that the pool refused, and is the first, says why. Returns it. */
void *pool_note_spill(void *ptr);

/* For a pointer that is not the pool's, these return false and 0. */
bool pool_free(void *ptr);
size_t pool_usable_size(const void *ptr);

#endif /* TDMA_PRELOAD_POOL_H */
