// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client's mappings: its window onto the pool, and its idle bitmap.
 * In the window, the file offset selects a slot.
 */
#include <linux/pagemap.h>
#include <linux/vmalloc.h>

#include "abi/fault.h"
#include "abi/window.h"
#include "compat.h"

static vm_fault_t tdma_window_fault(struct vm_fault *vmf)
{
	struct tdma_client *client = vmf->vma->vm_file->private_data;

	return tdma_fault_in_slot(vmf, &client->holder, vmf->pgoff >> TDMA_GRANULE_ORDER);
}

/*
 * Whether @new, which is not yet in the process's tree, is being cut from a VMA that is.
 * The destination of a move is always empty.
 */
static bool tdma_window_is_split(struct vm_area_struct *new)
{
	struct vm_area_struct *old = vma_lookup(new->vm_mm, new->vm_start);

	return old && old != new;
}

/*
 * mremap() moves huge page table entries without the rmap lock, so a concurrent
 * free could miss one, or corrupt the page tables. ->open() is the last callback
 * before the move, and nothing can fault until the move is over. So unmap the range
 * here, and there is nothing to move.
 *
 * A split calls this too. It moves no entry, and changes both VMAs under the rmap
 * lock, so a free finds each entry in one or the other. A fork calls it for another
 * mm, and moves nothing.
 */
static void tdma_window_unmap_on_move(struct vm_area_struct *vma)
{
	if (vma->vm_mm == current->mm && !tdma_window_is_split(vma))
		unmap_mapping_range(vma->vm_file->f_mapping, (loff_t)vma->vm_pgoff << PAGE_SHIFT,
				    vma->vm_end - vma->vm_start, true);
}

static const struct vm_operations_struct tdma_window_ops = {
	.open = tdma_window_unmap_on_move,
	.fault = tdma_window_fault,
};

int tdma_window_mmap(struct tdma_client *client, struct vm_area_struct *vma)
{
	unsigned long pages = tdma_pool_window_size(client->holder.pool) >> PAGE_SHIFT;

	if (vma->vm_pgoff >= pages || vma_pages(vma) > pages - vma->vm_pgoff)
		return -EINVAL;

	/* VM_DONTEXPAND also stops VMAs from merging. A move that merges skips ->open(). */
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	tdma_prepare_vma(vma);
	vma->vm_ops = &tdma_window_ops;
	return 0;
}

int tdma_idle_bitmap_mmap(struct tdma_client *client, struct vm_area_struct *vma)
{
	unsigned long length = vma->vm_end - vma->vm_start, at;
	void *bitmap = client->holder.idle_bitmap;
	int err = 0;

	if (length > tdma_client_idle_bitmap_size(client->holder.pool))
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTCOPY);
	for (at = 0; at < length && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at, vmalloc_to_page(bitmap + at));
	return err;
}
