// SPDX-License-Identifier: GPL-2.0-only
/* Where a pool's memory comes from: the page allocator, or a range set aside at boot. */
#include "mem/carveout.h"
#include "mem/gather.h"
#include "mem/params.h"
#include "mem/region.h"

/* On failure, one log line has said why. */
int tdma_region_reserve(struct tdma_region *region, const struct tdma_spec *spec)
{
	u32 i;
	int err;

	region->granules = spec->size >> TDMA_GRANULE_SHIFT;
	err = spec->base ? tdma_carveout_map(region, spec) : tdma_gather(region, spec);
	if (err)
		return err;

	/* A fault maps a folio with one PMD only if its index is its offset in the file. */
	for (i = 0; i < region->granules; i++)
		tdma_region_folio(region, i)->index = i * TDMA_GRANULE_PAGES;
	return 0;
}

void tdma_region_release(struct tdma_region *region)
{
	u32 i;

	if (region->pgmap) {
		tdma_carveout_unmap(region);
		return;
	}
	for (i = 0; i < region->granules; i++) {
		/* The page allocator would hand out a large folio's bad page again. */
		if (!tdma_region_poisoned(region, i))
			folio_put(tdma_region_folio(region, i));
		cond_resched();
	}
}

/* The folio's own flag will not do: memory_failure() may give up before setting it. */
bool tdma_region_poisoned(const struct tdma_region *region, u32 index)
{
	struct page *first = folio_page(tdma_region_folio(region, index), 0);
	unsigned int i;

	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (PageHWPoison(first + i))
			return true;
	return false;
}
