/* SPDX-License-Identifier: MIT */
/* How granules enter and leave an arena. */
#ifndef TDMA_ARENA_GRANT_H
#define TDMA_ARENA_GRANT_H

#include "arena/arena.h"

/* Gets a range from the backend, as a used extent. Returns 0, a shortage or a fatal error. */
int tdma_arena_grant(struct tdma_arena *arena, struct tdma_grant_request *request,
		     struct tdma_extent **granted);
/* Gives a used extent of whole granules back to the backend. */
int tdma_arena_release(struct tdma_arena *arena, struct tdma_extent *e);
/* Releases all that is free, unless it is a reserve. */
int tdma_arena_trim(struct tdma_arena *arena);
/* Releases everything, and destroys the backend. No extent may be in use. */
void tdma_arena_destroy(struct tdma_arena *arena);

#endif /* TDMA_ARENA_GRANT_H */
