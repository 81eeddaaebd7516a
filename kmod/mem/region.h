/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A region is the memory of one pool: a table of slots, each of which is absent or has
 * a granule of one NUMA node. The layers above name a granule by its slot, counting from
 * 0, and ask the functions here for its folio or its address.
 */
#ifndef TDMA_REGION_H
#define TDMA_REGION_H

#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/spinlock.h>
#include <tdma/ioctl.h>

#define TDMA_GRANULE_ORDER	(TDMA_GRANULE_SHIFT - PAGE_SHIFT)
#define TDMA_GRANULE_PAGES	BIT(TDMA_GRANULE_ORDER)

/**
 * struct tdma_region - A pool's granules. Each is a folio, to which it has one reference.
 * @layout: how a slot is filled
 * @nr_slots: the length of @folios
 * @node: their NUMA node
 * @pfn: in a contiguous region, the first page of slot 0, even while that is absent
 * @below: the physical address at or below which each granule ends
 * @pgmap: provides their struct pages if they were set aside at boot, or else NULL
 * @lock: held to change @folios, and to read an entry that might change
 * @folios: indexed by slot, and NULL for an absent one
 */
struct tdma_region {
	enum tdma_layout layout;
	u32 nr_slots;
	int node;
	unsigned long pfn;
	u64 below;
	struct dev_pagemap *pgmap;
	spinlock_t lock; /* nests inside any other */
	struct folio **folios;
};

static inline u64 tdma_bytes(u64 granules)
{
	return granules << TDMA_GRANULE_SHIFT;
}

/* The first page at a physical address that is given in granules. */
static inline unsigned long tdma_pfn(unsigned long granule)
{
	return granule << TDMA_GRANULE_ORDER;
}

/* The first page of @granule, if that is online on @node in a zone that pools may use, or NULL. */
static inline struct page *tdma_usable_granule(int node, unsigned long granule)
{
	struct page *first = pfn_to_online_page(tdma_pfn(granule));

	if (!first || page_to_nid(first) != node || page_zonenum(first) > ZONE_NORMAL)
		return NULL;
	return first;
}

/* For messages. */
static inline u64 tdma_mib(u64 granules)
{
	return tdma_bytes(granules) >> 20;
}

/* Rounds up. */
static inline u64 tdma_granules_for(u64 bytes)
{
	return (bytes >> TDMA_GRANULE_SHIFT) + !IS_ALIGNED(bytes, TDMA_GRANULE_SIZE);
}

static inline bool tdma_region_scattered(const struct tdma_region *region)
{
	return region->layout == TDMA_LAYOUT_SCATTERED;
}

/* NULL if the slot is absent. The caller must keep the slot from being emptied. */
static inline struct folio *tdma_region_folio(const struct tdma_region *region, u32 slot)
{
	VM_WARN_ON_ONCE(slot >= region->nr_slots);

	return region->folios[slot];
}

static inline phys_addr_t tdma_region_phys(const struct tdma_region *region, u32 slot)
{
	return PFN_PHYS(folio_pfn(tdma_region_folio(region, slot)));
}

/*
 * The physical address of slot 0, in granules, which decides every slot's alignment. A
 * scattered region has none, so there it is a number that aligns slots as their offsets are.
 */
static inline u64 tdma_region_base_granule(const struct tdma_region *region)
{
	return tdma_region_scattered(region) ? roundup_pow_of_two(region->nr_slots) :
					       region->pfn >> TDMA_GRANULE_ORDER;
}

void tdma_region_set(struct tdma_region *region, u32 slot, struct folio *folio);
struct folio *tdma_region_get_if_in(struct tdma_region *region, u32 slot,
				    const struct address_space *mapping);
bool tdma_region_poisoned(const struct tdma_region *region, u32 slot);
void tdma_return_folio(struct folio *folio);

#endif /* TDMA_REGION_H */
