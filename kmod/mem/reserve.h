/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting a pool's memory from the system, and returning it. */
#ifndef TDMA_RESERVE_H
#define TDMA_RESERVE_H

#include "mem/region.h"
#include "mem/spec.h"

int tdma_region_reserve(struct tdma_region *region, const struct tdma_spec *spec);
void tdma_region_release(struct tdma_region *region);

#endif /* TDMA_RESERVE_H */
