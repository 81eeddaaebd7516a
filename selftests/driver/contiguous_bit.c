// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shows what /proc does not: whether arm64 maps a page with a contiguous entry. Writing an address
 * of one's own to the parameter succeeds if it does, and fails with ENODATA if not.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pgtable.h>

/* The caller must have touched the page, so that every table is there. */
static bool is_contiguous(struct mm_struct *mm, unsigned long address)
{
	pmd_t *pmd = pmd_off(mm, address);

	return pmd_table(READ_ONCE(*pmd)) && pte_cont(READ_ONCE(*pte_offset_kernel(pmd, address)));
}

static int check_address(const char *text, const struct kernel_param *param)
{
	unsigned long address;
	int err = kstrtoul(text, 0, &address);

	if (err)
		return err;
	mmap_read_lock(current->mm);
	err = is_contiguous(current->mm, address) ? 0 : -ENODATA;
	mmap_read_unlock(current->mm);
	return err;
}

module_param_call(address, check_address, NULL, NULL, 0200);

MODULE_DESCRIPTION("Tells tdma's tests whether a page table entry is contiguous");
MODULE_LICENSE("GPL");
