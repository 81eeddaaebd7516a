/* SPDX-License-Identifier: GPL-2.0-only */
/* A pool with no memory behind it, in which the module's own buddy places the grants. */
#ifndef BENCH_MODEL_POOL_H
#define BENCH_MODEL_POOL_H

#include <tdma/tdma.h>

#include "core/buddy.h"

/* Make a buddy that is all free. Free its nodes afterwards. */
void model_buddy_init(struct tdma_buddy *buddy, size_t size);

/* Open the only client of a pool of @size bytes. Its buffers must not be touched. */
struct tdma_allocator *open_model_pool(size_t size);
/* The same, with @options. */
struct tdma_allocator *open_model_pool_with(size_t size, struct tdma_options options);

#endif /* BENCH_MODEL_POOL_H */
