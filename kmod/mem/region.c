// SPDX-License-Identifier: GPL-2.0-only
/* Inspecting a region's pages. */
#include "mem/region.h"

/* Test each page, because memory_failure() may give up before it sets the folio's own flag. */
bool tdma_region_poisoned(const struct tdma_region *region, u32 slot)
{
	struct page *first = folio_page(tdma_region_folio(region, slot), 0);
	unsigned int i;

	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (PageHWPoison(first + i))
			return true;
	return false;
}
