/* SPDX-License-Identifier: MIT */
#ifndef TDMA_CORE_SLOW_PATH_H
#define TDMA_CORE_SLOW_PATH_H

#include "core/request.h"

/* These take the lock. They return 0 and set @ptr, or return a fatal error. */

int tdma_alloc_slow(struct tdma_allocator *a, struct tdma_request *request, void **ptr);
/* The same, but it waits for memory. A negative @timeout_ms means no limit. */
int tdma_alloc_slow_wait(struct tdma_allocator *a, struct tdma_request *request, int timeout_ms,
			 void **ptr);

#endif /* TDMA_CORE_SLOW_PATH_H */
