// SPDX-License-Identifier: GPL-2.0-only
/* A linear search of the table, for what the buddy cannot find: runs that are not free now. */
#include "core/request.h"

/*
 * Find the lowest run, starting at slot @from or later, that has the size, alignment and
 * position that @request asks for, and only usable slots. This breathes, so the run may
 * have changed by the time that it is found.
 */
bool tdma_request_find_run(struct tdma_pool *pool, const struct tdma_request *request, u32 from,
			   tdma_usable_fn *usable, struct tdma_run *run)
{
	u64 limit = request->fixed ? request->first + request->count : tdma_pool_span(pool);
	u64 first = tdma_buddy_align_up(&pool->buddy, max(from, request->first), request->align);
	u64 slot = first;
	u32 steps = 0;

	lockdep_assert_held(&pool->lock);

	while (first + request->count <= limit) {
		if (slot == first + request->count) {
			*run = (struct tdma_run){ first, request->count };
			return true;
		}
		if (!usable(pool, slot++)) {
			first = tdma_buddy_align_up(&pool->buddy, slot, request->align);
			slot = first;
		}
		tdma_pool_breathe(pool, ++steps, TDMA_READ_BATCH);
	}
	return false;
}

static bool tdma_slot_could_serve(const struct tdma_pool *pool, u32 slot)
{
	enum tdma_granule_state state = pool->granules[slot].state;

	return state != TDMA_GRANULE_RETIRED &&
	       (state != TDMA_GRANULE_ABSENT || tdma_pool_scattered(pool));
}

/* Whether the pool would have room if nothing were allocated. This breathes. */
bool tdma_request_could_fit(struct tdma_pool *pool, const struct tdma_request *request)
{
	u32 usable = tdma_pool_limit(pool) - pool->count[TDMA_GRANULE_RETIRED];
	u64 first = tdma_buddy_align_up(&pool->buddy, request->first, request->align);
	struct tdma_run run;

	if (request->count > usable || request->in_pieces)
		return request->count <= usable;
	if (usable == tdma_pool_span(pool))
		return first + request->count <= usable;
	return tdma_request_find_run(pool, request, 0, tdma_slot_could_serve, &run);
}
