// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a pool's memory from the system, and returning it. mem/ knows nothing of
 * who uses that memory.
 *
 * Terms
 *   spec      one pool's size, node and address limits, from the module's parameters
 *   region    the contiguous granules, of 2 MiB each, that are reserved for a spec
 *   slot      a granule's number within its region
 *   gather    to take a region from the page allocator, which is the default
 *   carveout  a range that memmap= set aside at boot, and that base= names
 */
#include "mem/carveout.h"
#include "mem/gather.h"
#include "mem/reserve.h"

/* A failure logs one line that says why. */
int tdma_region_reserve(struct tdma_region *region, const struct tdma_spec *spec)
{
	region->granules = spec->size >> TDMA_GRANULE_SHIFT;
	return spec->base ? tdma_carveout_map(region, spec) : tdma_gather(region, spec);
}

void tdma_region_release(struct tdma_region *region)
{
	u32 slot;

	if (region->pgmap) {
		tdma_carveout_unmap(region);
		return;
	}
	for (slot = 0; slot < region->granules; slot++) {
		/* Leak a poisoned granule: the page allocator would hand out its bad page again. */
		if (!tdma_region_poisoned(region, slot))
			folio_put(tdma_region_folio(region, slot));
		cond_resched();
	}
}
