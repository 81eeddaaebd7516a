/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting a contiguous region, or granules by address, from the page allocator. */
#ifndef TDMA_GATHER_H
#define TDMA_GATHER_H

#include "mem/collect.h"
#include "mem/region.h"
#include "mem/spec.h"

int tdma_gather(struct tdma_region *region, const struct tdma_spec *spec);
struct folio *tdma_gather_slot(const struct tdma_region *region, u32 slot,
			       struct tdma_collection *collection);
struct folio *tdma_gather_any(const struct tdma_spec *spec, int node, unsigned long *scanned);

#endif /* TDMA_GATHER_H */
