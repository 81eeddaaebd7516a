/* SPDX-License-Identifier: MIT */
#ifndef TDMA_ARENA_GROW_H
#define TDMA_ARENA_GROW_H

#include "arena/arena.h"

/*
 * Gets enough from the backend for @size bytes at a multiple of @align. @flags are the enum
 * tdma_grant_flags of the last request to it. Returns 0, a shortage or a fatal error.
 */
int tdma_arena_grow(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags);
/* Gets the arena's one and only grant. Returns as tdma_arena_grow(). */
int tdma_arena_reserve(struct tdma_arena *arena, size_t size);
/* Makes the used extent @e longer by @more bytes, and returns whether there was room behind it. */
bool tdma_arena_try_extend(struct tdma_arena *arena, struct tdma_extent *e, size_t more);

#endif /* TDMA_ARENA_GROW_H */
