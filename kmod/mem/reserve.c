// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a pool's memory from the system, and returning it. mem/ knows nothing of
 * who uses that memory.
 *
 * Terms
 *   spec      one pool's size, layout, node and address limits
 *   region    the granules, of 2 MiB each, that are reserved for a spec
 *   slot      a place for a granule in its region. It is filled or absent.
 *   gather    to take a contiguous region from the page allocator, which is the default
 *   scatter   to take a region from the page allocator a granule at a time, anywhere
 *   carveout  a range that memmap= set aside at boot, and that base= names
 */
#include <linux/slab.h>

#include "mem/carveout.h"
#include "mem/gather.h"
#include "mem/reserve.h"
#include "mem/scatter.h"

static int tdma_reserve_range(struct tdma_region *region, const struct tdma_spec *spec)
{
	int err = spec->base ? tdma_carveout_map(region, spec) : tdma_gather(region, spec);
	u32 slot;

	for (slot = 0; !err && tdma_bytes(slot) < spec->size; slot++)
		region->folios[slot] = pfn_folio(region->pfn + slot * TDMA_GRANULE_PAGES);
	return err;
}

/* Fill the slots up to the spec's size. A failure gives one line that says why. */
int tdma_region_reserve(struct tdma_region *region, const struct tdma_spec *spec)
{
	int err;

	region->layout = spec->layout;
	region->nr_slots = spec->max >> TDMA_GRANULE_SHIFT;
	region->below = spec->below;
	spin_lock_init(&region->lock);
	region->folios = kvcalloc(region->nr_slots, sizeof(*region->folios), GFP_KERNEL);
	if (!region->folios)
		return tdma_refuse(spec, -ENOMEM, "its tables do not fit in memory; ask for less");

	err = tdma_region_scattered(region) ? tdma_scatter(region, spec) :
					      tdma_reserve_range(region, spec);
	if (err)
		kvfree(region->folios);
	return err;
}

void tdma_region_release(struct tdma_region *region)
{
	u32 slot;

	if (region->pgmap)
		tdma_carveout_unmap(region);
	else
		for (slot = 0; slot < region->nr_slots; slot++)
			if (region->folios[slot])
				tdma_return_folio(region->folios[slot]);
	kvfree(region->folios);
}
