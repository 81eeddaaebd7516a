// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting single granules from the page allocator, for a scattered region. They are not
 * asked for as movable, so they come from neither ZONE_MOVABLE nor CMA.
 */
#include <linux/highmem.h>

#include "mem/gather.h"
#include "mem/scatter.h"
#include "mem/spare.h"

/* Compaction can fail for a transient reason, such as a locked page. */
#define TDMA_SCATTER_ATTEMPTS	3

/* Returns NULL if the node cannot spare one. */
static struct folio *tdma_scatter_alloc(int node, bool try_hard, gfp_t extra)
{
	gfp_t gfp = try_hard ? TDMA_GRANULE_GFP : GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN;
	int attempts = try_hard ? TDMA_SCATTER_ATTEMPTS : 1;

	gfp |= extra | __GFP_COMP | __GFP_THISNODE;
	while (attempts-- && tdma_spare_granules(node)) {
		struct page *page = alloc_pages_node(node, gfp, TDMA_GRANULE_ORDER);

		if (page)
			return page_folio(page);
	}
	return NULL;
}

/* Most kernels zero what they allocate in any case. Asking for that spares doing it twice. */
struct folio *tdma_scatter_alloc_zeroed(int node, bool try_hard)
{
	struct folio *folio = tdma_scatter_alloc(node, try_hard, __GFP_ZERO);

	/* Otherwise arm64 could keep the last user's code in the instruction cache. */
	if (folio)
		flush_dcache_folio(folio);
	return folio;
}

/*
 * For the operator. Compaction gives up long before all is tried, so go on by address. That
 * reads each of the node's pages once in a call, which starts with *@scanned at 0.
 */
struct folio *tdma_scatter_alloc_or_claim(const struct tdma_spec *spec, int node,
					  unsigned long *scanned)
{
	return tdma_scatter_alloc(node, !*scanned, 0) ?: tdma_gather_any(spec, node, scanned);
}

/* Fill the first @wanted slots, or none. Returns how many granules were available. */
static u32 tdma_scatter_on(struct tdma_region *region, const struct tdma_spec *spec, u32 wanted)
{
	unsigned long scanned = 0;
	u32 got, slot;

	for (got = 0; got < wanted && !tdma_spec_interrupted(spec); got++) {
		region->folios[got] = tdma_scatter_alloc_or_claim(spec, region->node, &scanned);
		if (!region->folios[got])
			break;
		tdma_spec_progress(spec, got + 1);
	}
	for (slot = 0; got < wanted && slot < got; slot++) {
		tdma_return_folio(region->folios[slot]);
		region->folios[slot] = NULL;
	}
	return got;
}

int tdma_scatter(struct tdma_region *region, const struct tdma_spec *spec)
{
	u32 wanted = spec->size >> TDMA_GRANULE_SHIFT;
	char where[24] = "any one node";
	unsigned long most = 0;
	int node;

	for_each_node_state(node, N_MEMORY) {
		unsigned long room = tdma_spare_granules(node);

		if (spec->node != NUMA_NO_NODE && spec->node != node)
			continue;
		region->node = node;
		if (room >= wanted)
			room = tdma_scatter_on(region, spec, wanted);
		if (room == wanted)
			return 0;
		most = max(most, room);
	}
	if (tdma_spec_interrupted(spec))
		return tdma_refuse(spec, -EINTR, "interrupted after %lluM, which was given back",
				   tdma_mib(most));
	if (spec->node != NUMA_NO_NODE)
		snprintf(where, sizeof(where), "node %d", spec->node);
	return tdma_refuse(spec, -ENOMEM,
			   "size=%lluM is more than the %lluM that %s can spare in 2M pages; ask for less",
			   tdma_mib(wanted), tdma_mib(most), where);
}
