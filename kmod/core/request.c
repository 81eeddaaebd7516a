// SPDX-License-Identifier: GPL-2.0-only
/* A linear search of the table, for what the buddy cannot find: runs that are not free now. */
#include "core/request.h"

/*
 * Find the lowest run, starting at slot @from or later, that has the size, alignment
 * and position that @request asks for, and contains no obstacle.
 */
bool tdma_request_find_run(const struct tdma_pool *pool, const struct tdma_request *request,
			   u32 from, tdma_obstacle_fn *first_obstacle, struct tdma_run *run)
{
	u64 limit = request->fixed ? request->first + request->count : pool->nr_slots;
	u64 first = tdma_buddy_align_up(&pool->buddy, max(from, request->first), request->align);

	lockdep_assert_held(&pool->lock);

	while (first + request->count <= limit) {
		u32 obstacle;

		*run = (struct tdma_run){ first, request->count };
		obstacle = first_obstacle(pool, *run);
		if (obstacle == tdma_run_end(*run))
			return true;
		first = tdma_buddy_align_up(&pool->buddy, obstacle + 1, request->align);
	}
	return false;
}
