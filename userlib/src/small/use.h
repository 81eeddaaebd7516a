/* SPDX-License-Identifier: MIT */
/* What the layers above an arena keep in its used extents. */
#ifndef TDMA_SMALL_USE_H
#define TDMA_SMALL_USE_H

#include "arena/arena.h"
#include "arena/map.h"

/* The values of an extent's field use. */
enum tdma_extent_use {
	TDMA_USE_BUFFER,	/* a large buffer; data is its struct tdma_buffer_extra, or NULL */
	TDMA_USE_EXCLUSIVE,	/* the same, in whole granules of its own */
	TDMA_USE_SLAB,		/* data is the slab */
	TDMA_USE_CHUNK,		/* lent to a CPU heap; its first granule's data points here */
};

static inline bool tdma_is_slab(const struct tdma_extent *e)
{
	return e->kind == TDMA_EXTENT_USED && load_relaxed(&e->use) == TDMA_USE_SLAB;
}

static inline uint32_t tdma_large_checksum(const struct tdma_extent *e)
{
	return checksum_of(e->offset + load_relaxed(&e->requested), e->size);
}

/* The unit at the end of the large buffer @e that is only its slack, or 0. It is not charged. */
static inline size_t tdma_large_slack(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	if (likely(!arena->slack) || tdma_extent_end(e) % GRANULE != arena->slack)
		return 0;
	return load_relaxed(&e->requested) <= e->size - arena->slack ? arena->slack : 0;
}

/* What the large buffer @e counts for in the ledger. */
static inline size_t tdma_large_charge(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	return e->size - tdma_large_slack(arena, e);
}

/* Makes the used extent @e a large buffer. */
static inline void tdma_large_init(struct tdma_extent *e, size_t requested, bool exclusive)
{
	store_relaxed(&e->requested, requested);
	e->data = NULL;
	store_relaxed(&e->use, exclusive ? TDMA_USE_EXCLUSIVE : TDMA_USE_BUFFER);
	e->checksum = tdma_large_checksum(e);
	tdma_map_add_large(e->offset, e);
}

/* Whether @e is an intact large buffer at @addr that needs nothing done when it is freed. */
static inline bool tdma_is_plain_buffer(const struct tdma_extent *e, uintptr_t addr)
{
	return e && e->offset == addr && load_relaxed(&e->use) == TDMA_USE_BUFFER && !e->data &&
	       e->checksum == tdma_large_checksum(e);
}

#endif /* TDMA_SMALL_USE_H */
