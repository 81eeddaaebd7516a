// SPDX-License-Identifier: GPL-2.0-only
/* A module with a bug of your choice, to show that the guest runner notices each of them. */
#include <linux/gfp.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/vmalloc.h>

static char *bug = "";
module_param(bug, charp, 0);
MODULE_PARM_DESC(bug, "any of warn, busy, granule, small, kvalloc, large and vmap, with commas");

static bool wanted(const char *name)
{
	return strstr(bug, name);
}

static int __init faulty_init(void)
{
	WARN_ON(wanted("warn"));
	if (wanted("busy"))
		__module_get(THIS_MODULE);
	if (wanted("granule") && !alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(SZ_2M)))
		return -ENOMEM;
	if (wanted("small") && !kmalloc(100, GFP_KERNEL))
		return -ENOMEM;
	if (wanted("kvalloc") && !kvzalloc(1000, GFP_KERNEL))
		return -ENOMEM;
	if (wanted("large") && !kvzalloc(SZ_256K, GFP_KERNEL))
		return -ENOMEM;
	if (wanted("vmap") && !vmalloc(SZ_64K))
		return -ENOMEM;
	return 0;
}

static void __exit faulty_exit(void)
{
}

module_init(faulty_init);
module_exit(faulty_exit);
MODULE_DESCRIPTION("Planted bugs for the tests of tdma's guest runner");
MODULE_LICENSE("GPL");
