/* SPDX-License-Identifier: MIT */
/*
 * What an arena knows of its grants, if it keeps them whole. A grant is empty while one free extent
 * covers it, and busy otherwise. Registering is slow, so empty grants are kept, but only while all
 * grants together are within the budget: 1.25 times the peak in use since the last trim, plus
 * 32 MiB.
 */
#ifndef TDMA_ARENA_REGISTRY_H
#define TDMA_ARENA_REGISTRY_H

#include "arena/map.h"
#include "base/ring.h"

#define TDMA_BUDGET_BASE	(16 * GRANULE)
/* A request under this fraction of the one that a large grant was made for does not pin it. */
#define TDMA_OVERSIZE_RATIO	8

/* A grant that consolidation made counts as made for this size, which no request has. */
#define TDMA_MADE_FOR_ANY	TDMA_HEAP_UNIT

/* The page map points to the first field. */
struct tdma_registration {
	struct tdma_grant grant;
	size_t made_for;		/* the size of the request that needed it */
	struct tdma_ring link;		/* while it is empty */
};

/*
 * Invariants, while it is active:
 *
 *   empty_bytes == the sum of the grants in empty == the sum of the empty grants
 */
struct tdma_registry {
	bool active;			/* the arena keeps grants whole, and can get more */
	size_t peak;			/* of live and fenced bytes, since the last trim */
	struct tdma_ring *empty;	/* in the order in which they became so */
	size_t empty_bytes;
	size_t nr_grants;
	size_t consolidated_for;	/* the peak at the last consolidation */
	size_t put_off_at;		/* the use at which consolidation was put off, or 0 */
	unsigned int put_offs;
	bool churned;			/* a grant was unregistered to make room, since the trim */
	bool consolidation_due;		/* see tdma_arena_consolidate() */
	bool no_consolidation;		/* one failed since the trim, or the hooks are detached */
	size_t large;			/* the least that is oversize for small requests */
	/* Called when a free has emptied a grant. It may release that, and others. */
	void (*on_empty)(struct tdma_arena *arena);
};

static inline struct tdma_registration *tdma_registration_at(uintptr_t addr)
{
	return container_of(tdma_map_granule_of(addr)->grant, struct tdma_registration, grant);
}

static inline bool tdma_is_empty_grant(const struct tdma_extent *e)
{
	return e->starts_range && e->kind == TDMA_EXTENT_FREE &&
	       e->size == tdma_registration_at(e->offset)->grant.length;
}

static inline void tdma_registry_add_empty(struct tdma_registry *registry,
					   const struct tdma_extent *e)
{
	tdma_ring_append(&registry->empty, &tdma_registration_at(e->offset)->link);
	registry->empty_bytes += e->size;
}

static inline void tdma_registry_remove_empty(struct tdma_registry *registry,
					      const struct tdma_extent *e)
{
	tdma_ring_remove(&registry->empty, &tdma_registration_at(e->offset)->link);
	registry->empty_bytes -= e->size;
}

/*
 * Whether the free extent @e is an empty grant that @size bytes should not pin: the next large
 * request might then find no room, either in it or beside it.
 */
static inline bool tdma_is_oversize(const struct tdma_registry *registry,
				    const struct tdma_extent *e, size_t size)
{
	size_t made_for;

	if (!registry->active || e->size < registry->large || !tdma_is_empty_grant(e))
		return false;
	made_for = tdma_registration_at(e->offset)->made_for;
	return made_for >= registry->large && size < made_for / TDMA_OVERSIZE_RATIO;
}

/*
 * Whether the grants have not suited the work, and the work is over for now. A few grants count
 * only if the peak has grown, or work that needs more than the budget would repeat it for ever.
 */
static inline bool tdma_should_consolidate(const struct tdma_registry *registry, size_t in_use)
{
	bool grown = registry->peak - registry->peak / 8 > registry->consolidated_for;

	if (registry->no_consolidation || registry->nr_grants < (grown ? 2 : 8) ||
	    in_use > registry->peak / 16)
		return false;
	return registry->put_off_at ? in_use < registry->put_off_at / 2 : registry->churned;
}

static inline size_t tdma_registry_budget(const struct tdma_registry *registry)
{
	size_t peak = min_size(registry->peak, SIZE_MAX / 4 * 3);

	return peak + peak / 4 + TDMA_BUDGET_BASE;
}

#endif /* TDMA_ARENA_REGISTRY_H */
