/* SPDX-License-Identifier: GPL-2.0-only */
/* Allocating and freeing runs for a holder. Only the last call needs pool->lock. */
#ifndef TDMA_ALLOC_H
#define TDMA_ALLOC_H

#include "core/holder.h"
#include "core/request.h"

int tdma_alloc_prepare(struct tdma_holder *holder, const struct tdma_request *request,
		       struct tdma_run *run);
void tdma_alloc_commit(struct tdma_holder *holder, struct tdma_run run, u32 index);
void tdma_alloc_abort(struct tdma_holder *holder, struct tdma_run run);
int tdma_free_run(struct tdma_holder *holder, struct tdma_run run);
void tdma_alloc_report_failure(struct tdma_holder *holder, const struct tdma_request *request,
			       int err, ktime_t start);

#endif /* TDMA_ALLOC_H */
