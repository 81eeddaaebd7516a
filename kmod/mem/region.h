/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a pool's memory comes from. */
#ifndef TDMA_REGION_H
#define TDMA_REGION_H

#include <linux/mm.h>
#include <tdma/ioctl.h>

#define TDMA_GRANULE_ORDER	(TDMA_GRANULE_SHIFT - PAGE_SHIFT)
#define TDMA_GRANULE_PAGES	BIT(TDMA_GRANULE_ORDER)

struct tdma_spec;

/**
 * struct tdma_region - Contiguous granules, each a folio with one reference.
 * @pfn: the first page
 * @granules: how many there are
 * @node: their NUMA node
 * @pgmap: what gave them struct pages, if they were set aside at boot
 */
struct tdma_region {
	unsigned long pfn;
	u32 granules;
	int node;
	struct dev_pagemap *pgmap;
};

static inline u64 tdma_bytes(u64 granules)
{
	return granules << TDMA_GRANULE_SHIFT;
}

static inline struct folio *tdma_region_folio(const struct tdma_region *region, u32 index)
{
	return pfn_folio(region->pfn + index * TDMA_GRANULE_PAGES);
}

static inline phys_addr_t tdma_region_phys(const struct tdma_region *region, u64 offset)
{
	return PFN_PHYS(region->pfn) + offset;
}

int tdma_region_reserve(struct tdma_region *region, const struct tdma_spec *spec);
void tdma_region_release(struct tdma_region *region);
bool tdma_region_poisoned(const struct tdma_region *region, u32 index);

#endif /* TDMA_REGION_H */
