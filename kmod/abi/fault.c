// SPDX-License-Identifier: GPL-2.0-only
/*
 * A fault returns a page of a granule's folio, and the kernel maps the whole folio with one
 * PMD if it can. The VMA must have neither VM_PFNMAP nor VM_IO, which forbid pinning, nor
 * VM_MIXEDMAP, with which unmapping a PMD leaks the folio's reference.
 */
#include <linux/pagemap.h>

#include "abi/fault.h"

/* Raises SIGBUS unless @holder owns the granule in @slot. */
vm_fault_t tdma_fault_in_slot(struct vm_fault *vmf, const struct tdma_holder *holder, pgoff_t slot)
{
	const struct tdma_pool *pool = holder->pool;
	struct folio *folio;
	struct page *page;
	vm_fault_t ret;

	if (slot >= pool->nr_slots)
		return VM_FAULT_SIGBUS;
	page = pfn_to_page(tdma_region_pfn(&pool->region, slot, vmf->pgoff % TDMA_GRANULE_PAGES));
	folio = page_folio(page);

	/* Check before taking a reference, which could quarantine another holder's granule. */
	if (READ_ONCE(folio->mapping) != holder->mapping)
		return VM_FAULT_SIGBUS;

	folio_get(folio);
	folio_lock(folio);
	if (folio->mapping != holder->mapping) {
		ret = VM_FAULT_SIGBUS;
	} else if (PageHWPoison(page)) {
		/* Otherwise the kernel would try to evict the folio from a page cache. */
		ret = VM_FAULT_HWPOISON;
	} else {
		vmf->page = page;
		return VM_FAULT_LOCKED;
	}
	folio_unlock(folio);
	folio_put(folio);
	return ret;
}
