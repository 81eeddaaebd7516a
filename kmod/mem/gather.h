/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting a region from the page allocator. */
#ifndef TDMA_GATHER_H
#define TDMA_GATHER_H

struct tdma_region;
struct tdma_spec;

int tdma_gather(struct tdma_region *region, const struct tdma_spec *spec);

#endif /* TDMA_GATHER_H */
