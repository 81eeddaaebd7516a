// SPDX-License-Identifier: GPL-2.0-only
/* How much memory a NUMA node can do without. Pools never take from ZONE_MOVABLE or CMA. */
#include <linux/sizes.h>

#include "mem/region.h"
#include "mem/spare.h"

/* Leave this much above the watermarks, so that other allocations do not wake the OOM killer. */
#define TDMA_HEADROOM_PAGES	(SZ_32M >> PAGE_SHIFT)

/* The pages that are free or page cache, beyond what the page allocator keeps for itself. */
static long tdma_available_pages(int node)
{
	long total = 0;
	int i;

	for (i = 0; i <= ZONE_NORMAL; i++) {
		struct zone *zone = &NODE_DATA(node)->node_zones[i];
		long pages = zone_page_state(zone, NR_FREE_PAGES) +
			     zone_page_state(zone, NR_ZONE_INACTIVE_FILE) +
			     zone_page_state(zone, NR_ZONE_ACTIVE_FILE) -
			     zone_page_state(zone, NR_FREE_CMA_PAGES) -
			     high_wmark_pages(zone) - zone->lowmem_reserve[ZONE_NORMAL];

		total += max(pages, 0L);
	}
	return total;
}

/* What scattered pools have in excess counts too, since they give it back. */
unsigned long tdma_spare_granules(int node)
{
	long excess = atomic_long_read(&NODE_DATA(node)->vm_stat[NR_KERNEL_MISC_RECLAIMABLE]);
	long pages = tdma_available_pages(node) + excess - TDMA_HEADROOM_PAGES;

	return max(pages, 0L) >> TDMA_GRANULE_ORDER;
}

/* Half of the headroom has gone. The gap keeps a pool from giving back what it just took. */
bool tdma_node_is_short(int node)
{
	return tdma_available_pages(node) < TDMA_HEADROOM_PAGES / 2;
}
