// SPDX-License-Identifier: GPL-2.0-only
/* A region's slots, and the pages in them. */
#include "mem/region.h"

/* Fill a slot, or with NULL, empty it. The region's reference goes with the folio. */
void tdma_region_set(struct tdma_region *region, u32 slot, struct folio *folio)
{
	spin_lock(&region->lock);
	region->folios[slot] = folio;
	spin_unlock(&region->lock);
}

/*
 * For a fault, whose slot may be emptied at any time: get a reference to its folio, if that is
 * in @mapping. A reference to another holder's granule could send it to quarantine.
 */
struct folio *tdma_region_get_if_in(struct tdma_region *region, u32 slot,
				    const struct address_space *mapping)
{
	struct folio *folio;

	spin_lock(&region->lock);
	folio = tdma_region_folio(region, slot);
	if (folio && READ_ONCE(folio->mapping) == mapping)
		folio_get(folio);
	else
		folio = NULL;
	spin_unlock(&region->lock);
	return folio;
}

/* Test each page, because memory_failure() may give up before it sets the folio's own flag. */
static bool tdma_folio_poisoned(struct folio *folio)
{
	unsigned int i;

	for (i = 0; i < TDMA_GRANULE_PAGES; i++)
		if (PageHWPoison(folio_page(folio, i)))
			return true;
	return false;
}

bool tdma_region_poisoned(const struct tdma_region *region, u32 slot)
{
	return tdma_folio_poisoned(tdma_region_folio(region, slot));
}

/* Give the system a granule that is in no slot any more. */
void tdma_return_folio(struct folio *folio)
{
	/* Leak a poisoned granule: the page allocator would hand out its bad page again. */
	if (!tdma_folio_poisoned(folio))
		folio_put(folio);
	cond_resched();
}
