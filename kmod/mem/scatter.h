/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting single granules from the page allocator, for a scattered region. */
#ifndef TDMA_SCATTER_H
#define TDMA_SCATTER_H

#include "mem/region.h"
#include "mem/spec.h"

struct folio *tdma_scatter_alloc_zeroed(int node, bool try_hard);
struct folio *tdma_scatter_alloc_or_claim(const struct tdma_spec *spec, int node,
					  unsigned long *scanned);
int tdma_scatter(struct tdma_region *region, const struct tdma_spec *spec);

#endif /* TDMA_SCATTER_H */
