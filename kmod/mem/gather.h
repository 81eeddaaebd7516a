/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting a region from the page allocator. */
#ifndef TDMA_GATHER_H
#define TDMA_GATHER_H

#include "mem/params.h"
#include "mem/region.h"

int tdma_gather(struct tdma_region *region, const struct tdma_spec *spec);

#endif /* TDMA_GATHER_H */
