/* SPDX-License-Identifier: MIT */
#ifndef TDMA_ARENA_REGRANT_H
#define TDMA_ARENA_REGRANT_H

#include "arena/arena.h"

/* As tdma_arena_grow(), for an arena whose registry is active. */
int tdma_arena_regrant(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags);
/*
 * Replaces the empty grants with one that fills the budget. It is due when the arena has drained,
 * and its many grants did not suit the work, which is likely to come again. It cannot fail.
 */
void tdma_arena_consolidate(struct tdma_arena *arena);
/*
 * Whether some empty grant lies in a range, of empty grants and holes, that could hold @size bytes
 * if the backend's free memory were all in the right place.
 */
bool tdma_arena_empty_could_serve(const struct tdma_arena *arena, size_t size, size_t align,
				  const struct tdma_backend_usage *usage);

#endif /* TDMA_ARENA_REGRANT_H */
