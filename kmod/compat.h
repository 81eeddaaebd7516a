/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one file that knows how kernels differ. It gives older kernels the newest
 * names. probe-features.sh finds out what a kernel has, and writes features.h.
 */
#ifndef TDMA_COMPAT_H
#define TDMA_COMPAT_H

#include <linux/fs.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/workqueue.h>

#include "features.h"

#ifndef TDMA_HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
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

/* This argument used to be a migration type. As flags, MIGRATE_MOVABLE would mean CMA. */
#ifndef TDMA_HAVE_ACR_FLAGS
#define ACR_FLAGS_NONE MIGRATE_MOVABLE
#endif

/*
 * tdma_claim_folio() allocates the pages at @pfn, migrating their contents if they
 * are in use, and makes them one folio with one reference.
 */
#if defined(TDMA_HAVE_ALLOC_CONTIG_FROZEN)
#define TDMA_CAN_CLAIM_FOLIOS true

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	int err = alloc_contig_frozen_range(pfn, pfn + (1UL << order), ACR_FLAGS_NONE,
					    gfp | __GFP_COMP);

	if (!err)
		folio_ref_unfreeze(pfn_folio(pfn), 1);
	return err;
}
#elif defined(CONFIG_CONTIG_ALLOC) && defined(TDMA_HAVE_FOLIO_ALLOC_GIGANTIC)
/* folio_alloc_gigantic() came with alloc_contig_range()'s support for __GFP_COMP. */
#define TDMA_CAN_CLAIM_FOLIOS true

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	return alloc_contig_range(pfn, pfn + (1UL << order), ACR_FLAGS_NONE, gfp | __GFP_COMP);
}
#else
#define TDMA_CAN_CLAIM_FOLIOS false

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	return -EOPNOTSUPP;
}
#endif

#ifndef TDMA_HAVE_FOR_EACH_ALIAS
#define for_each_alias(dentry, inode) hlist_for_each_entry(dentry, &(inode)->i_dentry, d_u.d_alias)
#endif

#endif /* TDMA_COMPAT_H */
