/* SPDX-License-Identifier: GPL-2.0-only */
/* The page fault that windows and files share. */
#ifndef TDMA_FAULT_H
#define TDMA_FAULT_H

#include "core/holder.h"

vm_fault_t tdma_fault_in_slot(struct vm_fault *vmf, const struct tdma_holder *holder, pgoff_t slot);

#endif /* TDMA_FAULT_H */
