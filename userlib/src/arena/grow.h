/* SPDX-License-Identifier: MIT */
#ifndef TDMA_ARENA_GROW_H
#define TDMA_ARENA_GROW_H

#include "arena/arena.h"

/*
 * Gets enough from the backend for @size bytes at a multiple of @align. @flags are the enum
 * tdma_grant_flags of the last request to it. With TDMA_GRANT_FREE_ONLY the growth is optional: it
 * reclaims nothing, and a hook's refusal is a shortage. Returns 0, a shortage or a fatal error.
 */
int tdma_arena_grow(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags);
/* After that has returned @shortage: false if tdma_arena_release_free() is sure not to help. */
bool tdma_arena_release_could_help(struct tdma_arena *arena, size_t size, size_t align,
				   enum tdma_shortage shortage);
/* Gets the arena's one and only grant. Returns as tdma_arena_grow(). */
int tdma_arena_reserve(struct tdma_arena *arena, size_t size);

/* How far the used extent @e could grow, up to @enough, if the holes beside it are free. */
size_t tdma_arena_room_before(const struct tdma_arena *arena, const struct tdma_extent *e,
			      size_t enough);
size_t tdma_arena_room_behind(const struct tdma_arena *arena, const struct tdma_extent *e,
			      size_t enough);
/*
 * Takes that many bytes of the room on each side of @e, or neither, and then returns NULL. Those
 * @behind become part of @e. Returns those @before as a used extent, or @e if there are none.
 */
struct tdma_extent *tdma_arena_try_extend(struct tdma_arena *arena, struct tdma_extent *e,
					  size_t before, size_t behind, unsigned int flags);

#endif /* TDMA_ARENA_GROW_H */
