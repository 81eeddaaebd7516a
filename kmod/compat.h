/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one file that knows how kernels differ. It gives older kernels the newest
 * names. probe-features.sh finds out what a kernel has, and writes features.h.
 */
#ifndef TDMA_COMPAT_H
#define TDMA_COMPAT_H

#include <linux/gfp.h>
#include <linux/mm.h>

#include "features.h"

#if !defined(CONFIG_64BIT) || PAGE_SHIFT != 12 || defined(__BIG_ENDIAN)
#error "tdma needs a 64-bit little-endian kernel with 4 KiB pages."
#endif

#ifndef TDMA_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifdef TDMA_HAVE_CONST_DEVNODE
#define TDMA_DEVNODE_CONST const
#else
#define TDMA_DEVNODE_CONST
#endif

/* folio_alloc_gigantic() came with alloc_contig_range()'s support for __GFP_COMP. */
#if defined(CONFIG_CONTIG_ALLOC) && defined(TDMA_HAVE_FOLIO_ALLOC_GIGANTIC)
#define TDMA_CAN_CLAIM_FOLIOS true

/* Empty the pages at @pfn, by migration if need be, and make one folio of them. */
static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	return alloc_contig_range(pfn, pfn + (1UL << order), MIGRATE_MOVABLE, gfp | __GFP_COMP);
}
#else
#define TDMA_CAN_CLAIM_FOLIOS false

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	return -EOPNOTSUPP;
}
#endif

#endif /* TDMA_COMPAT_H */
