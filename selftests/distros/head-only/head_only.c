// SPDX-License-Identifier: GPL-2.0-only
/* While this is loaded, do_set_pmd() refuses every page but a folio's head, as Linux 6.8's does. */
#include <linux/kprobes.h>
#include <linux/mm.h>
#include <linux/module.h>

/* The page is the second argument. The zero page is a small one, which every version refuses. */
static int refuse_tail(struct kprobe *probe, struct pt_regs *regs)
{
	if (PageTail((struct page *)regs->si))
		regs->si = (unsigned long)ZERO_PAGE(0);
	return 0;
}

static struct kprobe probe = { .symbol_name = "do_set_pmd", .pre_handler = refuse_tail };

static int __init head_only_init(void)
{
	return register_kprobe(&probe);
}

static void __exit head_only_exit(void)
{
	unregister_kprobe(&probe);
}

module_init(head_only_init);
module_exit(head_only_exit);
MODULE_DESCRIPTION("Make Linux 6.12 map a folio with a PMD only as 6.8 would");
MODULE_LICENSE("GPL");
