/* SPDX-License-Identifier: GPL-2.0-only */
/* The page fault that windows and files share, and what it needs of their mappings. */
#ifndef TDMA_FAULT_H
#define TDMA_FAULT_H

#include "core/holder.h"

vm_fault_t tdma_fault_in_slot(struct vm_fault *vmf, const struct tdma_holder *holder, pgoff_t slot);
void tdma_prepare_vma(struct vm_area_struct *vma);
unsigned long tdma_get_unmapped_area(struct file *file, unsigned long hint, unsigned long length,
				     unsigned long pgoff, unsigned long flags);

#endif /* TDMA_FAULT_H */
