// SPDX-License-Identifier: GPL-2.0-only
/*
 * A fault returns a page of a granule's folio, and the kernel maps the whole folio with one
 * PMD if it can. The VMA must have neither VM_PFNMAP nor VM_IO, which forbid pinning, nor
 * VM_MIXEDMAP, with which unmapping a PMD leaks the folio's reference.
 *
 * With larger pages, no granule is a PMD, and older kernels map only the page that they are
 * given. So there the fault inserts all of the granule's pages itself. That needs VM_MIXEDMAP,
 * with which a fork copies the entries. A free still finds them: it unmaps the parent first.
 */
#include <linux/mman.h>
#include <linux/pagemap.h>

#include "abi/fault.h"
#include "compat.h"

/* A write to a private mapping gets a small copy. */
static bool tdma_fault_copies(const struct vm_fault *vmf)
{
	return (vmf->flags & FAULT_FLAG_WRITE) && !(vmf->vma->vm_flags & VM_SHARED);
}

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
	    head < vma->vm_start || head + TDMA_GRANULE_SIZE > vma->vm_end ||
	    tdma_fault_copies(vmf))
		return false;
	/* Without FAULT_FLAG_ALLOW_RETRY, this keeps mmap_lock. */
	return !(handle_mm_fault(vma, head, vmf->flags & (FAULT_FLAG_WRITE | FAULT_FLAG_REMOTE),
				 NULL) & VM_FAULT_ERROR);
}

/*
 * Map what the VMA and the file have of a locked folio. Go upwards: arm64 makes the entries
 * contiguous when it sets the last. A page that is skipped gets a fault of its own.
 */
static void tdma_insert_pages(struct vm_fault *vmf, struct folio *folio)
{
	struct vm_area_struct *vma = vmf->vma;
	pgoff_t file_end = DIV_ROUND_UP(i_size_read(folio->mapping->host), PAGE_SIZE);
	pgoff_t end = min3(folio_next_index(folio), vma->vm_pgoff + vma_pages(vma), file_end);
	pgoff_t index;

	/* For code, each insertion would flush the whole folio from the caches again. */
	if (tdma_fault_copies(vmf) || vma->vm_flags & VM_EXEC)
		return;
	for (index = max(folio->index, vma->vm_pgoff); index < end; index++) {
		unsigned long address = vma->vm_start + ((index - vma->vm_pgoff) << PAGE_SHIFT);
		struct page *page = folio_page(folio, index - folio->index);

		if (!PageHWPoison(page) && vm_insert_page(vma, address, page) == -ENOMEM)
			return;
	}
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
		if (TDMA_FAULT_INSERTS_PAGES)
			tdma_insert_pages(vmf, folio);
		/* The kernel drops this page if it finds an entry there already. */
		vmf->page = page;
		return VM_FAULT_LOCKED;
	}
	folio_unlock(folio);
	folio_put(folio);
	return ret;
}

/* Call from ->mmap() for a VMA whose faults come here. */
void tdma_prepare_vma(struct vm_area_struct *vma)
{
	if (TDMA_FAULT_INSERTS_PAGES)
		vm_flags_set(vma, VM_MIXEDMAP);
}

/* Place a mapping so that its granules are aligned. The kernel aligns only to a PMD. */
unsigned long tdma_get_unmapped_area(struct file *file, unsigned long hint, unsigned long length,
				     unsigned long pgoff, unsigned long flags)
{
	if (!TDMA_GRANULE_IS_PMD && length >= TDMA_GRANULE_SIZE && !(flags & MAP_FIXED)) {
		unsigned long room = thp_get_unmapped_area(file, hint, length + TDMA_GRANULE_SIZE,
							   pgoff, flags);

		if (room == hint)
			return room;
		if (!IS_ERR_VALUE(room))
			return room + ((pgoff << PAGE_SHIFT) - room) % TDMA_GRANULE_SIZE;
	}
	return thp_get_unmapped_area(file, hint, length, pgoff, flags);
}
