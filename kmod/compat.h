/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one file that knows how kernels differ. It gives older kernels the newest
 * names. probe-features.sh finds out what a kernel has, and writes features.h.
 */
#ifndef TDMA_COMPAT_H
#define TDMA_COMPAT_H

#include <linux/cgroup.h>
#include <linux/fs.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/shrinker.h>
#include <linux/swap.h>
#include <linux/workqueue.h>

#include "features.h"

/* Locks and leases used to be in <linux/fs.h>. */
#ifdef TDMA_HAVE_FILELOCK_H
#include <linux/filelock.h>
#endif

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
 * With 16 or 64 KiB pages, a PMD and a pageblock have 32 or 512 MiB. A granule is then one block
 * of contiguous PTEs instead.
 */
#define TDMA_GRANULE_IS_PMD (PAGE_SHIFT == 12)

/*
 * tdma_claim_folio() allocates the pages at @pfn, migrating their contents if they
 * are in use, and makes them one folio with one reference. That works only for
 * a whole pageblock: the kernel refuses a block in which a granule is held already.
 */
#if TDMA_GRANULE_IS_PMD && defined(TDMA_HAVE_ALLOC_CONTIG_FROZEN)
#define TDMA_CAN_CLAIM_FOLIOS true

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	int err = alloc_contig_frozen_range(pfn, pfn + (1UL << order), ACR_FLAGS_NONE,
					    gfp | __GFP_COMP);

	if (!err)
		folio_ref_unfreeze(pfn_folio(pfn), 1);
	return err;
}
#elif TDMA_GRANULE_IS_PMD && defined(CONFIG_CONTIG_ALLOC) && defined(TDMA_HAVE_FOLIO_ALLOC_GIGANTIC)
/* folio_alloc_gigantic() came with alloc_contig_range()'s support for __GFP_COMP. */
#define TDMA_CAN_CLAIM_FOLIOS true

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	return alloc_contig_range(pfn, pfn + (1UL << order), ACR_FLAGS_NONE, gfp | __GFP_COMP);
}
#elif TDMA_GRANULE_IS_PMD && defined(CONFIG_CONTIG_ALLOC) && defined(TDMA_HAVE_COMPOUND_COUNTS) && \
	!defined(TDMA_HAVE_SUBPAGES_MAPCOUNT)
/* The two probes single out 6.1's compound page, which is simple enough to build by hand. */
#define TDMA_CAN_CLAIM_FOLIOS true

/* A scanner may hold any page for a moment. Then this changes nothing, and returns false. */
static inline bool tdma_freeze_tails(struct page *head, unsigned int pages)
{
	unsigned int i;

	for (i = 1; i < pages; i++) {
		if (page_ref_freeze(head + i, 1))
			continue;
		while (--i)
			page_ref_unfreeze(head + i, 1);
		return false;
	}
	return true;
}

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	unsigned int pages = 1U << order, i;
	struct page *head = pfn_to_page(pfn);
	int err = alloc_contig_range(pfn, pfn + pages, ACR_FLAGS_NONE, gfp);

	if (err)
		return err;
	if (!tdma_freeze_tails(head, pages)) {
		for (i = 0; i < pages; i++)
			put_page(head + i);
		return -EBUSY;
	}
	__SetPageHead(head);
	for (i = 1; i < pages; i++) {
		head[i].mapping = TAIL_MAPPING;
		set_compound_head(head + i, head);
	}
	/* These lie in the first tail page, partly over its mapping. */
	set_compound_page_dtor(head, COMPOUND_PAGE_DTOR);
	set_compound_order(head, order);
	atomic_set(compound_mapcount_ptr(head), -1);
	atomic_set(compound_pincount_ptr(head), 0);
	return 0;
}
#else
#define TDMA_CAN_CLAIM_FOLIOS false

static inline int tdma_claim_folio(unsigned long pfn, unsigned int order, gfp_t gfp)
{
	return -EOPNOTSUPP;
}
#endif

/* A PMD-sized page that is freed waits on a per-CPU list, where collecting does not find it. */
#define TDMA_CAN_GROW_CONTIGUOUS (TDMA_CAN_CLAIM_FOLIOS || !TDMA_GRANULE_IS_PMD)

/*
 * Whether the kernel might map a folio with a PMD only for a fault on its head page, as 6.8 and
 * early 6.9 do. No probe can see that, so this is true from 6.8 to 6.11.
 */
#if defined(TDMA_HAVE_FILE_RMAP_PMD) && !defined(TDMA_HAVE_FOLIO_ALLOC_GIGANTIC) && \
	!defined(TDMA_HAVE_ALLOC_CONTIG_FROZEN)
#define TDMA_PMD_NEEDS_HEAD TDMA_GRANULE_IS_PMD
#else
#define TDMA_PMD_NEEDS_HEAD false
#endif

/*
 * Whether a fault has to map a granule's other pages itself. Newer kernels map the whole folio.
 * There the VM_MIXEDMAP that inserting takes would also make 7.3 refuse MADV_DOFORK on a file. No
 * probe can see either, so this goes by a call that is newer than the first change.
 */
#ifdef TDMA_HAVE_ALLOC_CONTIG_FROZEN
#define TDMA_FAULT_INSERTS_PAGES false
#else
#define TDMA_FAULT_INSERTS_PAGES (!TDMA_GRANULE_IS_PMD)
#endif

/* tdma_shrinker_add() registers a shrinker like @model, and returns it or NULL. */
#ifdef TDMA_HAVE_SHRINKER_ALLOC
static inline struct shrinker *tdma_shrinker_add(struct shrinker *model)
{
	struct shrinker *shrinker = shrinker_alloc(model->flags, KBUILD_MODNAME);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = model->count_objects;
	shrinker->scan_objects = model->scan_objects;
	shrinker->batch = model->batch;
	shrinker->seeks = model->seeks;
	shrinker_register(shrinker);
	return shrinker;
}
#else
#define shrinker_free unregister_shrinker

static inline struct shrinker *tdma_shrinker_add(struct shrinker *model)
{
	return register_shrinker(model, KBUILD_MODNAME) ? NULL : model;
}
#endif

#ifndef TDMA_HAVE_ACCOUNT_RECLAIMED
static inline void mm_account_reclaimed_pages(unsigned long pages)
{
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab += pages;
}
#endif

#ifndef TDMA_HAVE_MNT_IDMAP
#define mnt_idmap user_namespace
#define nop_mnt_idmap init_user_ns
#endif

/* The last parameters of ->create(). */
#ifdef TDMA_HAVE_CREATE_EXCL
#define TDMA_CREATE_MODE umode_t mode, bool excl
#else
#define TDMA_CREATE_MODE umode_t mode
#endif

/* What ->mkdir() returns, and how it makes that of 0 or a negative errno. */
#ifdef TDMA_HAVE_MKDIR_DENTRY
#define TDMA_MKDIR_TYPE struct dentry *
#define tdma_mkdir_result(err) ERR_PTR(err)
#else
#define TDMA_MKDIR_TYPE int
#define tdma_mkdir_result(err) (err)
#endif

/* Before dentries could be marked persistent, each had a reference that an unmount dropped. */
#ifdef TDMA_HAVE_D_MAKE_PERSISTENT
#define tdma_kill_persistent_super kill_anon_super
#else
#define tdma_kill_persistent_super kill_litter_super

static inline struct dentry *d_make_persistent(struct dentry *dentry, struct inode *inode)
{
	d_instantiate(dentry, inode);
	return dget(dentry);
}
#endif

#ifndef TDMA_HAVE_INODE_SET_CTIME
static inline struct timespec64 inode_set_ctime_current(struct inode *inode)
{
	inode->i_ctime = current_time(inode);
	return inode->i_ctime;
}
#endif

#ifndef TDMA_HAVE_INODE_SET_MTIME
static inline void inode_set_mtime_to_ts(struct inode *inode, struct timespec64 time)
{
	inode->i_mtime = time;
}
#endif

#ifndef TDMA_HAVE_SIMPLE_INODE_INIT_TS
static inline void simple_inode_init_ts(struct inode *inode)
{
	inode->i_atime = inode_set_ctime_current(inode);
	inode->i_mtime = inode->i_atime;
}
#endif

/* The old function copies too, if ->read_iter() uses copy_to_iter(). */
#ifndef TDMA_HAVE_COPY_SPLICE_READ
#define copy_splice_read generic_file_splice_read
#endif

#ifdef CONFIG_CGROUPS
/* The current task's cgroup in the cgroup2 hierarchy, which exists even if it is not mounted. */
static inline struct cgroup *tdma_cgroup_get_current(void)
{
	struct cgroup *cgroup;

	/* This fails only if the task has just been moved, and its old cgroup removed. */
	rcu_read_lock();
	do {
		cgroup = task_dfl_cgroup(current);
	} while (!cgroup_tryget(cgroup));
	rcu_read_unlock();
	return cgroup;
}

#define tdma_cgroup_dir(cgroup)		((cgroup)->kn)
#define tdma_cgroup_removed(cgroup)	(!(READ_ONCE((cgroup)->self.flags) & CSS_ONLINE))
#define tdma_cgroup_namespace_dir()	(current->nsproxy->cgroup_ns->root_cset->dfl_cgrp->kn)
#else
/* No task has a cgroup, so the tree stays empty. */
#define tdma_cgroup_get_current()		NULL
#define tdma_cgroup_dir(cgroup)			((void)(cgroup), NULL)
#define tdma_cgroup_removed(cgroup)		((void)(cgroup), false)
#define tdma_cgroup_namespace_dir()		NULL
#define cgroup_ancestor(cgroup, level)		((void)(cgroup), (void)(level), NULL)
#define cgroup_is_descendant(cgroup, ancestor)	((void)(cgroup), (void)(ancestor), false)
#define cgroup_get_from_fd(fd)			((void)(fd), ERR_PTR(-EBADF))
#define cgroup_get(cgroup)			((void)(cgroup))
#define cgroup_put(cgroup)			((void)(cgroup))
#endif

#endif /* TDMA_COMPAT_H */
