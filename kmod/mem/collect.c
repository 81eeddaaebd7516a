// SPDX-License-Identifier: GPL-2.0-only
/*
 * Collecting: allocate granules anywhere until the wanted ones are among them, and free the
 * others. They are not asked for as movable, so they come from neither ZONE_MOVABLE nor CMA.
 * Addresses here are physical, and in granules.
 */
#include <linux/delay.h>
#include <linux/oom.h>
#include <linux/sizes.h>

#include "mem/collect.h"
#include "mem/region.h"
#include "mem/spare.h"

/* For granules that are not worth emptying the page cache. GFP_NOWAIT would wake kswapd. */
#define TDMA_FREE_ONLY_GFP	__GFP_NOWARN

/*
 * Nobody is killed for memory that is only being collected. The collector's own allocations never
 * come here, so it does get to release it, while this task tries again.
 */
static int tdma_abandon_before_oom(struct notifier_block *block, unsigned long unused, void *data)
{
	struct tdma_collection *collection = container_of(block, struct tdma_collection, oom);
	unsigned long *freed = data;

	if (xa_empty(&collection->held))
		return NOTIFY_DONE;
	WRITE_ONCE(collection->abandoned, true);
	++*freed;
	msleep(20);
	return NOTIFY_OK;
}

void tdma_collection_init(struct tdma_collection *collection, const struct tdma_spec *spec,
			  int node)
{
	*collection = (struct tdma_collection){
		.spec = spec,
		.node = node,
		.oom.notifier_call = tdma_abandon_before_oom,
	};
	xa_init(&collection->held);
	/* This fails only for a block that is registered already. */
	register_oom_notifier(&collection->oom);
}

void tdma_collection_release(struct tdma_collection *collection)
{
	unsigned long granule;
	void *entry;

	xa_for_each(&collection->held, granule, entry) {
		folio_put(pfn_folio(tdma_pfn(granule)));
		cond_resched();
	}
	xa_destroy(&collection->held);
	unregister_oom_notifier(&collection->oom);
}

/* Hold one more *@granule, from a zone that has memory below @end. False if there is none. */
static bool tdma_collect_one(struct tdma_collection *collection, gfp_t gfp, unsigned long end,
			     unsigned long *granule)
{
	struct page *page;

	if (tdma_spec_interrupted(collection->spec) || READ_ONCE(collection->abandoned) ||
	    !tdma_spare_granules(collection->node))
		return false;
	if (tdma_bytes(end) <= SZ_4G)
		gfp |= __GFP_DMA32;
	page = alloc_pages_node(collection->node, gfp | __GFP_COMP | __GFP_THISNODE,
				TDMA_GRANULE_ORDER);
	if (!page)
		return false;
	*granule = page_to_pfn(page) >> TDMA_GRANULE_ORDER;
	if (xa_insert(&collection->held, *granule, xa_mk_value(0), TDMA_GRANULE_GFP)) {
		put_page(page);
		return false;
	}
	cond_resched();
	return true;
}

/*
 * Join a new granule with the runs beside it, and return the length of the run from *@first.
 * The entries at both ends of a run hold its length. They exist, so storing cannot fail.
 */
static unsigned long tdma_join_runs(struct xarray *held, unsigned long granule,
				    unsigned long *first)
{
	unsigned long below = xa_to_value(xa_load(held, granule - 1));
	unsigned long above = xa_to_value(xa_load(held, granule + 1));
	unsigned long length = below + 1 + above;

	*first = granule - below;
	xa_store(held, *first, xa_mk_value(length), GFP_NOWAIT);
	xa_store(held, granule + above, xa_mk_value(length), GFP_NOWAIT);
	return length;
}

/*
 * Get a run of the spec's size below @end, if possible with @growth free granules above it. That
 * room is worth no reclaim, and no more than half of what the node can spare.
 */
int tdma_collect_run(const struct tdma_spec *spec, int node, unsigned long end, u32 growth,
		     unsigned long *first)
{
	unsigned long wanted = spec->size >> TDMA_GRANULE_SHIFT, longest = 0;
	unsigned long half = tdma_spare_granules(node) / 2;
	unsigned long granule, start, length;
	struct tdma_collection collection;
	gfp_t gfp = TDMA_GRANULE_GFP;

	tdma_collection_init(&collection, spec, node);
	while (longest < wanted + growth && tdma_collect_one(&collection, gfp, end, &granule)) {
		length = granule < end ? tdma_join_runs(&collection.held, granule, &start) : 0;
		if (length > longest) {
			longest = length;
			*first = start;
			tdma_spec_progress(spec, min(longest, wanted));
		}
		if (longest < wanted)
			continue;
		if (tdma_spare_granules(node) <= half)
			break;
		gfp = TDMA_FREE_ONLY_GFP;
	}
	for (granule = 0; longest >= wanted && granule < wanted; granule++)
		xa_erase(&collection.held, *first + granule);
	tdma_collection_release(&collection);
	return longest >= wanted ? 0 : -ENOMEM;
}

static bool tdma_looks_free(int node, unsigned long granule)
{
	struct page *first = tdma_usable_granule(node, granule);
	unsigned int i;

	if (!first)
		return false;
	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (!is_free_buddy_page(first + i))
			return false;
	return true;
}

/*
 * Get @granule if it is free, or was collected while looking for an earlier one; otherwise NULL.
 * The page allocator soon hands out a granule that a pool gave back. It never hands out one in CMA,
 * which looks free too, so that search ends only when all free memory has been collected.
 */
struct folio *tdma_collect_at(struct tdma_collection *collection, unsigned long granule)
{
	unsigned long got;

	while (!xa_erase(&collection->held, granule))
		if (!tdma_looks_free(collection->node, granule) ||
		    !tdma_collect_one(collection, TDMA_FREE_ONLY_GFP, granule + 1, &got))
			return NULL;
	return pfn_folio(tdma_pfn(granule));
}
