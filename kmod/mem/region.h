/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A region is the memory of one pool: physically contiguous granules on one NUMA
 * node. The layers above name a granule by its slot, counting from 0, and ask the
 * functions here for its folio or its address.
 */
#ifndef TDMA_REGION_H
#define TDMA_REGION_H

#include <linux/mm.h>
#include <linux/range.h>
#include <tdma/ioctl.h>

#define TDMA_GRANULE_ORDER	(TDMA_GRANULE_SHIFT - PAGE_SHIFT)
#define TDMA_GRANULE_PAGES	BIT(TDMA_GRANULE_ORDER)

/**
 * struct tdma_region - Contiguous granules. Each is a folio, to which it has one reference.
 * @pfn: the first page of slot 0
 * @granules: the number of granules
 * @node: their NUMA node
 * @pgmap: provides their struct pages if they were set aside at boot, or else NULL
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

/* Rounds up. */
static inline u64 tdma_granules_for(u64 bytes)
{
	return (bytes >> TDMA_GRANULE_SHIFT) + !IS_ALIGNED(bytes, TDMA_GRANULE_SIZE);
}

/* The frame number of page @page of the granule in @slot. */
static inline unsigned long tdma_region_pfn(const struct tdma_region *region, u32 slot,
					    unsigned int page)
{
	VM_WARN_ON_ONCE(slot >= region->granules || page >= TDMA_GRANULE_PAGES);

	return region->pfn + slot * TDMA_GRANULE_PAGES + page;
}

static inline struct folio *tdma_region_folio(const struct tdma_region *region, u32 slot)
{
	return pfn_folio(tdma_region_pfn(region, slot, 0));
}

static inline phys_addr_t tdma_region_phys(const struct tdma_region *region, u32 slot)
{
	return PFN_PHYS(tdma_region_pfn(region, slot, 0));
}

/* The physical addresses of @count slots from @first. The range includes its end. */
static inline struct range tdma_region_range(const struct tdma_region *region, u32 first, u32 count)
{
	phys_addr_t start = tdma_region_phys(region, first);

	return (struct range){ .start = start, .end = start + tdma_bytes(count) - 1 };
}

/* The physical address of slot 0, in granules, which decides every slot's alignment. */
static inline u64 tdma_region_base_granule(const struct tdma_region *region)
{
	return region->pfn >> TDMA_GRANULE_ORDER;
}

bool tdma_region_poisoned(const struct tdma_region *region, u32 slot);

#endif /* TDMA_REGION_H */
