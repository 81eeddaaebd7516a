// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client's mappings of its pool. A fault returns a page of a granule's folio,
 * and the core maps the whole folio with one PMD where the address allows.
 * The VMA must have neither VM_PFNMAP nor VM_IO, which forbid pinning, nor
 * VM_MIXEDMAP, with which unmapping a PMD leaks the folio's reference.
 */
#include <linux/pagemap.h>

#include "abi/window.h"
#include "compat.h"
#include "core/client.h"
#include "core/pool.h"

static vm_fault_t tdma_window_fault(struct vm_fault *vmf)
{
	struct file *file = vmf->vma->vm_file;
	struct tdma_client *client = file->private_data;
	struct tdma_region *region = &client->pool->region;
	struct folio *folio;
	struct page *page;
	vm_fault_t ret;

	if (vmf->pgoff >> TDMA_GRANULE_ORDER >= region->granules)
		return VM_FAULT_SIGBUS;
	page = pfn_to_page(region->pfn + vmf->pgoff);
	folio = page_folio(page);

	/* Look first: a reference to another's granule would hold it in quarantine. */
	if (READ_ONCE(folio->mapping) != file->f_mapping)
		return VM_FAULT_SIGBUS;

	folio_get(folio);
	folio_lock(folio);
	if (folio->mapping != file->f_mapping) {
		ret = VM_FAULT_SIGBUS;
	} else if (PageHWPoison(page)) {
		/* Left to the core, it would try to evict the folio from a page cache. */
		ret = VM_FAULT_HWPOISON;
	} else {
		vmf->page = page;
		return VM_FAULT_LOCKED;
	}
	folio_unlock(folio);
	folio_put(folio);
	return ret;
}

/*
 * mremap() moves huge entries without the rmap lock, so one in mid-move can
 * escape a free's unmap, or corrupt the page tables. This is the last call
 * before the move, and nothing can fault until it is over: leave it nothing to
 * move. A split comes here too, at the cost of a few faults. A fork does not
 * copy the entries.
 */
static void tdma_window_open(struct vm_area_struct *vma)
{
	if (vma->vm_mm == current->mm)
		unmap_mapping_range(vma->vm_file->f_mapping, (loff_t)vma->vm_pgoff << PAGE_SHIFT,
				    vma->vm_end - vma->vm_start, true);
}

static const struct vm_operations_struct tdma_window_ops = {
	.open = tdma_window_open,
	.fault = tdma_window_fault,
};

int tdma_window_mmap(struct tdma_client *client, struct vm_area_struct *vma)
{
	unsigned long pages = client->pool->region.granules * TDMA_GRANULE_PAGES;

	if (vma->vm_pgoff >= pages || vma_pages(vma) > pages - vma->vm_pgoff)
		return -EINVAL;

	/* VM_DONTEXPAND also keeps VMAs from merging, by which a move would skip ->open(). */
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &tdma_window_ops;
	return 0;
}

/* From every process that maps this client, and from no other client. */
void tdma_window_unmap(struct tdma_client *client, struct tdma_run run)
{
	unmap_mapping_range(client->inode->i_mapping, tdma_bytes(run.first), tdma_bytes(run.count),
			    true);
}
