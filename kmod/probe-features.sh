#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: probe-features.sh CC FLAGS... > features.h
#
# Distributions backport, so a version number says little about a kernel's API.
# Each feature is found by compiling a few lines that use it.
set -eu

# compiles HEADER STATEMENTS CC FLAGS...
compiles()
{
	header=$1 statements=$2
	shift 2
	printf '#include <%s>\nvoid probe(void);\nvoid probe(void) { %s; }\n' "$header" "$statements" |
		"$@" -DKBUILD_MODNAME='"probe"' -Wno-error -Werror=implicit-function-declaration \
			-Werror=incompatible-pointer-types -fsyntax-only -x c -
}

"$@" -E -o /dev/null "${0%/*}/requirements.h"

# Check the compiler and its flags first, or every feature would seem to be missing.
compiles linux/mm.h '(void)get_page' "$@" || {
	echo "tdma: cannot compile against this kernel's headers" >&2
	exit 1
}

compiles linux/mm.h '(void)pfn_folio; (void)vma_find' "$@" 2>/dev/null || {
	echo "tdma needs Linux 6.1 or later." >&2
	exit 1
}

while IFS='|' read -r feature header statements; do
	if compiles "$header" "$statements" "$@" 2>/dev/null; then
		echo "#define TDMA_HAVE_$feature"
		echo "  PROBE   $feature: yes" >&2
	else
		echo "  PROBE   $feature: no" >&2
	fi
done <<'END'
VM_FLAGS_SET|linux/mm.h|(void)vm_flags_set
CONST_DEVNODE|linux/device.h|struct class c; char *(*f)(const struct device *, umode_t *) = 0; c.devnode = f
SYSTEM_DFL_WQ|linux/workqueue.h|(void)system_dfl_wq
ACR_FLAGS|linux/gfp.h|(void)ACR_FLAGS_NONE
ALLOC_CONTIG_FROZEN|linux/gfp.h|(void)alloc_contig_frozen_range_noprof
MNT_IDMAP|linux/fs.h|struct inode_operations o; int (*f)(struct mnt_idmap *, struct dentry *, struct iattr *) = 0; o.setattr = f
CREATE_EXCL|linux/fs.h|struct inode_operations o; o.create(0, 0, 0, 0, true)
MKDIR_DENTRY|linux/fs.h|struct inode_operations o; (void)o.mkdir(0, 0, 0, 0)->d_inode
D_MAKE_PERSISTENT|linux/fs.h|(void)d_make_persistent
INODE_SET_CTIME|linux/fs.h|(void)inode_set_ctime_current
INODE_SET_MTIME|linux/fs.h|(void)inode_set_mtime_to_ts
SIMPLE_INODE_INIT_TS|linux/fs.h|(void)simple_inode_init_ts
FILELOCK_H|linux/filelock.h|(void)generic_setlease
COPY_SPLICE_READ|linux/fs.h|(void)copy_splice_read
COMPOUND_COUNTS|linux/mm.h|(void)compound_pincount_ptr; (void)set_compound_page_dtor
SUBPAGES_MAPCOUNT|linux/mm.h|(void)subpages_mapcount_ptr
FILE_RMAP_PMD|linux/rmap.h|(void)folio_add_file_rmap_pmd
SHRINKER_ALLOC|linux/mm.h|(void)shrinker_alloc
ACCOUNT_RECLAIMED|linux/swap.h|(void)mm_account_reclaimed_pages
FOLIO_ALLOC_GIGANTIC|linux/gfp.h|(void)folio_alloc_gigantic_noprof
END
