// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a region from the page allocator, which exports no way to ask for a
 * large contiguous range. There are two methods:
 *
 *   claim    find a range of movable memory, and allocate each of its granules by
 *            address. This is used if the kernel can create a folio that way.
 *   collect  allocate granules anywhere until some of them are contiguous, and free
 *            the others
 *
 * Both avoid ZONE_MOVABLE and CMA, from which a long-term pin would try to migrate
 * a granule.
 */
#include <linux/bitmap.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "compat.h"
#include "mem/gather.h"

/* A costly order with __GFP_RETRY_MAYFAIL tries hard, but never wakes the OOM killer. */
#define TDMA_GATHER_GFP		(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* Leave this much above the watermarks, so that other allocations do not wake it either. */
#define TDMA_HEADROOM_PAGES	(SZ_32M >> PAGE_SHIFT)

/* Look for @wanted granules from @start to @end, which are physical addresses in granules. */
struct tdma_search {
	int node;
	u32 wanted;
	unsigned long start;
	unsigned long end;
};

static unsigned long tdma_pfn(unsigned long granule)
{
	return granule << TDMA_GRANULE_ORDER;
}

static void tdma_put_granules(unsigned long start, unsigned long end)
{
	for (; start < end; start++) {
		folio_put(pfn_folio(tdma_pfn(start)));
		cond_resched();
	}
}

/* How much of a node is free or page cache, beyond what the system needs. */
static unsigned long tdma_spare_granules(int node)
{
	long pages = -TDMA_HEADROOM_PAGES;
	int i;

	for (i = 0; i <= ZONE_NORMAL; i++) {
		struct zone *zone = &NODE_DATA(node)->node_zones[i];

		pages += zone_page_state(zone, NR_FREE_PAGES) - high_wmark_pages(zone) +
			 zone_page_state(zone, NR_ZONE_INACTIVE_FILE) +
			 zone_page_state(zone, NR_ZONE_ACTIVE_FILE) -
			 zone_page_state(zone, NR_FREE_CMA_PAGES);
	}
	return max(pages, 0L) >> TDMA_GRANULE_ORDER;
}

static bool tdma_may_take_more(const struct tdma_search *search)
{
	cond_resched();
	return !fatal_signal_pending(current) && tdma_spare_granules(search->node);
}

/* Only a hint. It avoids migrating pages out of a range whose claim would fail later. */
static bool tdma_looks_claimable(const struct tdma_search *search, unsigned long granule)
{
	struct page *first = pfn_to_online_page(tdma_pfn(granule));
	unsigned int i;

	if (!first || page_to_nid(first) != search->node || page_zonenum(first) > ZONE_NORMAL)
		return false;
	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (page_zone(first + i) != page_zone(first) || PageReserved(first + i) ||
		    PageSlab(first + i) || PageHWPoison(first + i))
			return false;
	return true;
}

/* Claim downwards from @top. Return the lowest granule claimed, which is @bottom on success. */
static unsigned long tdma_claim_range(const struct tdma_search *search, unsigned long bottom,
				      unsigned long top)
{
	while (top > bottom && tdma_may_take_more(search) &&
	       !tdma_claim_folio(tdma_pfn(top - 1), TDMA_GRANULE_ORDER, TDMA_GATHER_GFP))
		top--;
	return top;
}

/* Search from the top down, to spare the low memory that some devices need. */
static int tdma_claim_run(const struct tdma_search *search, unsigned long *first)
{
	unsigned long top = search->end, bottom = top, stop;

	while (top >= search->start + search->wanted && tdma_may_take_more(search)) {
		if (top - bottom < search->wanted) {
			if (!tdma_looks_claimable(search, --bottom))
				top = bottom;
			continue;
		}
		stop = tdma_claim_range(search, bottom, top);
		if (stop == bottom) {
			*first = bottom;
			return 0;
		}
		tdma_put_granules(stop, top);
		top = stop - 1;
	}
	return -ENOMEM;
}

static int tdma_collect_run(const struct tdma_search *search, unsigned long *first)
{
	gfp_t gfp = TDMA_GATHER_GFP | __GFP_COMP | __GFP_THISNODE;
	unsigned long span = search->end - search->start;
	struct page *page, *next;
	unsigned long *missing;
	unsigned long run;
	LIST_HEAD(held);
	int err = -ENOMEM;

	missing = bitmap_alloc(span, GFP_KERNEL);
	if (!missing)
		return -ENOMEM;
	bitmap_fill(missing, span);
	if (tdma_bytes(search->end) <= SZ_4G)
		gfp |= __GFP_DMA32;

	while (err && tdma_may_take_more(search)) {
		unsigned long at;

		page = alloc_pages_node(search->node, gfp, TDMA_GRANULE_ORDER);
		if (!page)
			break;
		list_add(&page->lru, &held);
		at = (page_to_pfn(page) >> TDMA_GRANULE_ORDER) - search->start;
		if (at < span)
			__clear_bit(at, missing);
		run = bitmap_find_next_zero_area(missing, span, 0, search->wanted, 0);
		if (run < span) {
			*first = search->start + run;
			err = 0;
		}
	}

	list_for_each_entry_safe(page, next, &held, lru) {
		unsigned long granule = page_to_pfn(page) >> TDMA_GRANULE_ORDER;

		list_del(&page->lru);
		if (err || granule < *first || granule >= *first + search->wanted)
			tdma_put_granules(granule, granule + 1);
	}
	bitmap_free(missing);
	return err;
}

static struct tdma_search tdma_plan_search(const struct tdma_spec *spec, int node)
{
	return (struct tdma_search){
		.node = node,
		.wanted = spec->size >> TDMA_GRANULE_SHIFT,
		.start = DIV_ROUND_UP(node_start_pfn(node), TDMA_GRANULE_PAGES),
		.end = min_t(u64, node_end_pfn(node), PHYS_PFN(spec->below)) >> TDMA_GRANULE_ORDER,
	};
}

/* An upper bound on the granules that a search can find, ignoring fragmentation. */
static unsigned long tdma_search_room(const struct tdma_search *search)
{
	if (search->end <= search->start)
		return 0;
	return min(search->end - search->start, tdma_spare_granules(search->node));
}

static int tdma_refuse_gather(const struct tdma_spec *spec, u64 room)
{
	const char *bound = spec->below == U64_MAX ? "" : " within below=";
	char where[24] = "any one node";

	if (fatal_signal_pending(current))
		return tdma_refuse(spec, -EINTR, "killed while reserving memory");
	if (spec->node != NUMA_NO_NODE)
		snprintf(where, sizeof(where), "node %d", spec->node);
	if (room < spec->size)
		return tdma_refuse(spec, -ENOMEM,
				   "size=%lluM is more than the %lluM that %s can spare%s; ask for less",
				   spec->size / SZ_1M, room / SZ_1M, where, bound);
	return tdma_refuse(spec, -ENOMEM,
			   "size=%lluM: no contiguous range of that size is free on %s%s; ask for less, load earlier in boot, or use memmap= and base=",
			   spec->size / SZ_1M, where, bound);
}

int tdma_gather(struct tdma_region *region, const struct tdma_spec *spec)
{
	unsigned long most_room = 0;
	int node;

	for_each_node_state(node, N_MEMORY) {
		struct tdma_search search = tdma_plan_search(spec, node);
		unsigned long room = tdma_search_room(&search), first = 0;

		if (spec->node != NUMA_NO_NODE && spec->node != node)
			continue;
		most_room = max(most_room, room);
		if (room < search.wanted)
			continue;
		if (TDMA_CAN_CLAIM_FOLIOS ? tdma_claim_run(&search, &first) :
					    tdma_collect_run(&search, &first))
			continue;
		region->pfn = tdma_pfn(first);
		region->node = node;
		return 0;
	}
	return tdma_refuse_gather(spec, tdma_bytes(most_room));
}
