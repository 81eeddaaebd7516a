/* SPDX-License-Identifier: GPL-2.0-only */
/* Answering a client's request for memory. */
#ifndef TDMA_ALLOC_H
#define TDMA_ALLOC_H

#include "core/granule.h"

/**
 * struct tdma_request - What a client asks for, in granules.
 * @count: how many; it may be more than the pool has
 * @align: of the first one's physical number; a power of two
 * @first: the first one if @fixed, or else 0
 * @fixed: only the run at @first will do
 * @only_try: take only what is free
 * @quiet: neither count nor report a failure
 * @timeout_ms: how long to wait
 */
struct tdma_request {
	u64 count;
	u64 align;
	u32 first;
	bool fixed;
	bool only_try;
	bool quiet;
	s64 timeout_ms;
};

int tdma_alloc_prepare(struct tdma_client *client, const struct tdma_request *request,
		       struct tdma_run *run);
void tdma_alloc_commit(struct tdma_client *client, struct tdma_run run);
void tdma_alloc_abort(struct tdma_client *client, struct tdma_run run);
int tdma_alloc_free(struct tdma_client *client, struct tdma_run run);

#endif /* TDMA_ALLOC_H */
