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

/* The steps of those two, for grants that are made of several ranges. The extents are used ones. */

/* Fails if the arena has hooks that it may no longer call. */
int tdma_arena_check_attached(const struct tdma_arena *arena, size_t size);
/* As tdma_arena_grant(), but the range is not registered. */
int tdma_arena_obtain(struct tdma_arena *arena, struct tdma_grant_request *request,
		      struct tdma_extent **obtained);
/* The reverse. */
int tdma_arena_give_back(struct tdma_arena *arena, struct tdma_extent *e);
/*
 * Makes @e one grant, for a request of @made_for bytes, or else gives it back. If the hook lacks
 * memory for more than the request needs, that is TDMA_NO_ROOM. So is any refusal of an @optional
 * request. The others are fatal.
 */
int tdma_arena_register(struct tdma_arena *arena, struct tdma_extent *e, size_t made_for,
			bool optional);
/* Takes the empty grant that the free extent @e covers, and unregisters it. */
struct tdma_extent *tdma_arena_unregister_empty(struct tdma_arena *arena, struct tdma_extent *e);

/* The free extent that covers a grant in the registry's list. */
struct tdma_extent *tdma_arena_empty_extent(const struct tdma_arena *arena, struct tdma_ring *link);
/* Releases the empty grant that the free extent @e covers. */
int tdma_arena_release_empty(struct tdma_arena *arena, struct tdma_extent *e);

/* Releases all that is free, unless it is a reserve. */
int tdma_arena_release_free(struct tdma_arena *arena);
/* The same, and the budget for empty grants starts again from what is in use. */
int tdma_arena_trim(struct tdma_arena *arena);
/* Releases everything, and destroys the backend. No extent may be in use. */
void tdma_arena_destroy(struct tdma_arena *arena);

#endif /* TDMA_ARENA_GRANT_H */
