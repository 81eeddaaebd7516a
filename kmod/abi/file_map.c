// SPDX-License-Identifier: GPL-2.0-only
/*
 * A file's mappings, shared or private. Each VMA is counted, and holds the file in place.
 * Nothing is ever unmapped from one, so a window's care about mremap() is not needed.
 */
#include "abi/fault.h"
#include "abi/file_map.h"
#include "compat.h"
#include "core/file.h"

static struct tdma_file *tdma_file_of_vma(const struct vm_area_struct *vma)
{
	return file_inode(vma->vm_file)->i_private;
}

/* This takes none of the file's locks: the buffer of a read() or write() may be this mapping. */
static vm_fault_t tdma_file_fault(struct vm_fault *vmf)
{
	struct tdma_file *file = tdma_file_of_vma(vmf->vma);

	if (vmf->pgoff >= DIV_ROUND_UP(i_size_read(file->inode), PAGE_SIZE))
		return VM_FAULT_SIGBUS;
	/* The kernel does this only for a fault whose entry it sets itself. */
	if (TDMA_FAULT_INSERTS_PAGES && vmf->flags & FAULT_FLAG_WRITE &&
	    vmf->vma->vm_flags & VM_SHARED)
		file_update_time(vmf->vma->vm_file);
	/* The file may have been empty when it was mapped. Pairs with tdma_file_set_size(). */
	smp_rmb();
	return tdma_fault_in_slot(vmf, &file->holder,
				  tdma_file_slot(file, vmf->pgoff >> TDMA_GRANULE_ORDER));
}

static void tdma_file_vma_open(struct vm_area_struct *vma)
{
	tdma_file_dup_mapping(tdma_file_of_vma(vma));
}

static void tdma_file_vma_close(struct vm_area_struct *vma)
{
	tdma_file_drop_mapping(tdma_file_of_vma(vma));
}

static const struct vm_operations_struct tdma_file_vm_ops = {
	.open = tdma_file_vma_open,
	.close = tdma_file_vma_close,
	.fault = tdma_file_fault,
};

/*
 * If the flags change, the kernel may merge the VMA and never call ->close(). VM_MIXEDMAP is
 * safe to set, since it also forbids merging.
 */
int tdma_file_mmap(struct file *filp, struct vm_area_struct *vma)
{
	int err = tdma_file_add_mapping(file_inode(filp)->i_private);

	if (err)
		return err;
	file_accessed(filp);
	tdma_prepare_vma(vma);
	vma->vm_ops = &tdma_file_vm_ops;
	return 0;
}
