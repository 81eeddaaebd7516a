/* SPDX-License-Identifier: GPL-2.0-only */
/* A request for memory, and the runs that could satisfy it. */
#ifndef TDMA_REQUEST_H
#define TDMA_REQUEST_H

#include "core/pool.h"

/**
 * struct tdma_request - What a holder asks for.
 * @count: the number of granules, which may be more than the pool has
 * @align: the run's physical alignment, in granules; a power of two
 * @first: the run's first slot if @fixed, or else 0
 * @credit: granules that the holder frees if it gets these, and so do not count for its quota
 * @fixed: accept only the run at @first
 * @in_pieces: if there is room for all but no such run, accept the longest, and ask again
 * @free_only: use only free granules, and reclaim nothing
 * @quiet: do not count or report a failure
 * @timeout_ms: how long to wait for memory or quota
 */
struct tdma_request {
	u64 count;
	u64 align;
	u32 first;
	u32 credit;
	bool fixed;
	bool in_pieces;
	bool free_only;
	bool quiet;
	s64 timeout_ms;
};

typedef bool tdma_usable_fn(const struct tdma_pool *pool, u32 slot);

bool tdma_request_find_run(struct tdma_pool *pool, const struct tdma_request *request, u32 from,
			   tdma_usable_fn *usable, struct tdma_run *run);
bool tdma_request_could_fit(struct tdma_pool *pool, const struct tdma_request *request);

#endif /* TDMA_REQUEST_H */
