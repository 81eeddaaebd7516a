// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a region from the page allocator, which exports no way to ask for a
 * large contiguous range. There are two methods:
 *
 *   claim    find a range of movable memory, and allocate each of its granules by
 *            address. This is used if the kernel can create a folio that way.
 *   collect  allocate granules anywhere until some of them are contiguous, and free
 *            the others; see collect.c
 *
 * Both avoid ZONE_MOVABLE and CMA, from which a long-term pin would try to migrate
 * a granule.
 */
#include <linux/mm.h>
#include <linux/sizes.h>

#include "compat.h"
#include "mem/gather.h"
#include "mem/spare.h"

/* Look for @wanted granules from @start to @end, which are physical addresses in granules. */
struct tdma_search {
	const struct tdma_spec *spec;
	int node;
	u32 wanted;
	unsigned long start;
	unsigned long end;
};

static void tdma_put_granules(unsigned long start, unsigned long end)
{
	for (; start < end; start++) {
		folio_put(pfn_folio(tdma_pfn(start)));
		cond_resched();
	}
}

static bool tdma_may_take_more(const struct tdma_search *search)
{
	return !tdma_spec_interrupted(search->spec) && tdma_spare_granules(search->node);
}

/* A page that is on its way to an LRU list already has a mapping. Most of the kernel's do not. */
static bool tdma_looks_unmovable(struct page *page)
{
	return PageReserved(page) || PageSlab(page) || PageHWPoison(page) ||
	       (page_count(page) && !PageLRU(page) && !READ_ONCE(page_folio(page)->mapping));
}

/* Only a hint. It avoids migrating pages out of a range whose claim would fail later. */
static bool tdma_looks_claimable(int node, unsigned long granule)
{
	struct page *first = tdma_usable_granule(node, granule);
	unsigned int i;

	if (!first)
		return false;
	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (page_zone(first + i) != page_zone(first) || tdma_looks_unmovable(first + i))
			return false;
	return true;
}

/*
 * Lower *@top until the @length granules below it look claimable. Search from the top down,
 * to spare the low memory that some devices need.
 */
static bool tdma_find_range(const struct tdma_search *search, u32 length, unsigned long *top)
{
	unsigned long bottom = *top;

	while (*top >= search->start + length && tdma_may_take_more(search)) {
		if (*top - bottom == length)
			return true;
		if (!tdma_looks_claimable(search->node, --bottom))
			*top = bottom;
	}
	return false;
}

/* Claim downwards from @top. Return the lowest granule claimed, which is @bottom on success. */
static unsigned long tdma_claim_range(const struct tdma_search *search, unsigned long bottom,
				      unsigned long top)
{
	unsigned long at = top;

	while (at > bottom && tdma_may_take_more(search) &&
	       !tdma_claim_folio(tdma_pfn(at - 1), TDMA_GRANULE_ORDER, TDMA_GRANULE_GFP))
		tdma_spec_progress(search->spec, top - --at);
	return at;
}

/* Claim a run that has @growth granules above it which look claimable too. */
static int tdma_claim_run_below(const struct tdma_search *search, u32 growth, unsigned long *first)
{
	unsigned long top = search->end, stop;

	while (tdma_find_range(search, search->wanted + growth, &top)) {
		*first = top - growth - search->wanted;
		stop = tdma_claim_range(search, *first, top - growth);
		if (stop == *first)
			return 0;
		tdma_put_granules(stop, top - growth);
		top = stop - 1;
	}
	return -ENOMEM;
}

/* Leave room to grow to max= if possible, or else half of that room, and so on. */
static int tdma_claim_run(const struct tdma_search *search, unsigned long *first)
{
	u32 growth = (search->spec->max >> TDMA_GRANULE_SHIFT) - search->wanted;

	while (tdma_claim_run_below(search, growth, first)) {
		if (!growth)
			return -ENOMEM;
		growth /= 2;
	}
	return 0;
}

static int tdma_find_and_collect_run(const struct tdma_search *search, unsigned long *first)
{
	u32 growth = (search->spec->max >> TDMA_GRANULE_SHIFT) - search->wanted;
	unsigned long top = search->end;

	/* Collecting in vain would empty the page cache. */
	if (!tdma_find_range(search, search->wanted, &top))
		return -ENOMEM;
	return tdma_collect_run(search->spec, search->node, search->end,
				TDMA_CAN_GROW_CONTIGUOUS ? growth : 0, first);
}

static struct tdma_search tdma_plan_search(const struct tdma_spec *spec, int node)
{
	return (struct tdma_search){
		.spec = spec,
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

	if (tdma_spec_interrupted(spec))
		return tdma_refuse(spec, -EINTR, "interrupted while reserving memory");
	if (spec->node != NUMA_NO_NODE)
		snprintf(where, sizeof(where), "node %d", spec->node);
	if (room < spec->size)
		return tdma_refuse(spec, -ENOMEM,
				   "size=%lluM is more than the %lluM that %s can spare%s; ask for less, or use layout=scattered with a max=",
				   spec->size / SZ_1M, room / SZ_1M, where, bound);
	return tdma_refuse(spec, -ENOMEM,
			   "size=%lluM: no contiguous range of that size is free on %s%s; ask for less, use layout=scattered, load earlier in boot, or use memmap= and base=",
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
					    tdma_find_and_collect_run(&search, &first))
			continue;
		region->pfn = tdma_pfn(first);
		region->node = node;
		return 0;
	}
	return tdma_refuse_gather(spec, tdma_bytes(most_room));
}

/* Get the granule that belongs in an absent slot. Returns NULL if that is in use. */
struct folio *tdma_gather_slot(const struct tdma_region *region, u32 slot,
			       struct tdma_collection *collection)
{
	unsigned long granule = tdma_region_base_granule(region) + slot;

	if (tdma_bytes(granule + 1) > region->below)
		return NULL;
	if (!TDMA_CAN_CLAIM_FOLIOS)
		return tdma_collect_at(collection, granule);
	if (!tdma_spare_granules(region->node) || !tdma_looks_claimable(region->node, granule) ||
	    tdma_claim_folio(tdma_pfn(granule), TDMA_GRANULE_ORDER, TDMA_GRANULE_GFP))
		return NULL;
	return pfn_folio(tdma_pfn(granule));
}

/* Claim a node's highest movable granule, below the *@scanned that were tried before. */
struct folio *tdma_gather_any(const struct tdma_spec *spec, int node, unsigned long *scanned)
{
	struct tdma_search search = tdma_plan_search(spec, node);

	while (TDMA_CAN_CLAIM_FOLIOS && search.start + *scanned < search.end &&
	       tdma_may_take_more(&search)) {
		unsigned long granule = search.end - ++*scanned;

		if (tdma_looks_claimable(node, granule) &&
		    !tdma_claim_folio(tdma_pfn(granule), TDMA_GRANULE_ORDER, TDMA_GRANULE_GFP))
			return pfn_folio(tdma_pfn(granule));
	}
	return NULL;
}
