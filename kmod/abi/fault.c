// SPDX-License-Identifier: GPL-2.0-only
/*
 * A fault returns a page of a granule's folio, and the kernel maps the whole folio with one
 * PMD if it can. The VMA must have neither VM_PFNMAP nor VM_IO, which forbid pinning, nor
 * VM_MIXEDMAP, with which unmapping a PMD leaks the folio's reference.
 */
#include <linux/pagemap.h>

#include "abi/fault.h"
#include "compat.h"

/*
 * Some kernels set a PMD only when they are given the head page. Returning that for another
 * address is not safe: if the kernel then falls back to a PTE, it maps the wrong page. So
 * fault in the head page's own address. Returns whether that was done.
 */
static bool tdma_fault_in_head(struct vm_fault *vmf)
{
	unsigned long offset = (vmf->pgoff % TDMA_GRANULE_PAGES) << PAGE_SHIFT;
	unsigned long head = vmf->address - offset;
	struct vm_area_struct *vma = vmf->vma;

	if (!offset || !pmd_none(*vmf->pmd) || !IS_ALIGNED(head, TDMA_GRANULE_SIZE) ||
	    head < vma->vm_start || head + TDMA_GRANULE_SIZE > vma->vm_end)
		return false;
	/* A write to a private mapping gets a small copy. */
	if ((vmf->flags & FAULT_FLAG_WRITE) && !(vma->vm_flags & VM_SHARED))
		return false;
	/* Without FAULT_FLAG_ALLOW_RETRY, this keeps mmap_lock. */
	return !(handle_mm_fault(vma, head, vmf->flags & (FAULT_FLAG_WRITE | FAULT_FLAG_REMOTE),
				 NULL) & VM_FAULT_ERROR);
}

/* Raises SIGBUS unless @holder owns the granule in @slot. */
vm_fault_t tdma_fault_in_slot(struct vm_fault *vmf, const struct tdma_holder *holder, pgoff_t slot)
{
	struct tdma_pool *pool = holder->pool;
	struct folio *folio;
	struct page *page;
	vm_fault_t ret;

	if (slot >= pool->nr_slots)
		return VM_FAULT_SIGBUS;
	if (TDMA_PMD_NEEDS_HEAD && tdma_fault_in_head(vmf))
		return VM_FAULT_NOPAGE;
	folio = tdma_region_get_if_in(&pool->region, slot, holder->mapping);
	if (!folio)
		return VM_FAULT_SIGBUS;
	page = folio_page(folio, vmf->pgoff % TDMA_GRANULE_PAGES);

	/* It may have been freed since, and even be this holder's again in another slot. */
	folio_lock(folio);
	if (folio->mapping != holder->mapping ||
	    folio->index != round_down(vmf->pgoff, TDMA_GRANULE_PAGES)) {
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
