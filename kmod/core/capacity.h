/* SPDX-License-Identifier: GPL-2.0-only */
/* Resizing a pool for the operator. Callers take turns. */
#ifndef TDMA_CAPACITY_H
#define TDMA_CAPACITY_H

#include "core/pool.h"

int tdma_pool_resize(struct tdma_pool *pool, const struct tdma_spec *spec);

#endif /* TDMA_CAPACITY_H */
