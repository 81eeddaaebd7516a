// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating a region from a range that memmap= set aside at boot. The pool will
 * overwrite all of it, so it has to be RAM that nothing else uses.
 */
#include <linux/ioport.h>
#include <linux/memory_hotplug.h>
#include <linux/memremap.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/suspend.h>
#include <asm/e820/api.h>

#include "mem/carveout.h"
#include "mem/firmware.h"

/**
 * struct tdma_carveout - What a region in a range that was set aside registers with the kernel.
 * @pgmap: provides its struct pages
 * @power: refuses hibernation
 */
struct tdma_carveout {
	struct dev_pagemap pgmap;
	struct notifier_block power;
};

static int tdma_check_e820(const struct tdma_spec *spec)
{
	int err = tdma_firmware_check_ram(spec->base, spec->base + spec->size - 1);
	u64 at;

	if (err == -ERANGE)
		return tdma_refuse(spec, -EINVAL,
				   "base=%#llx: the range is not all RAM; pick one that /sys/firmware/memmap calls System RAM",
				   spec->base);
	if (err)
		return tdma_refuse(spec, -EOPNOTSUPP,
				   "base= needs /sys/firmware/memmap, which cannot be read (%pe); mount sysfs",
				   ERR_PTR(err));

	/* e820__mapped_any() is true if any part of a range matches, so test each page. */
	for (at = spec->base; at < spec->base + spec->size; at += PAGE_SIZE) {
		if (!e820__mapped_any(at, at + PAGE_SIZE, E820_TYPE_RESERVED))
			return tdma_refuse(spec, -EBUSY,
					   "base=%#llx: the range was not set aside; boot with memmap=%lluM$%#llx",
					   spec->base, spec->size / SZ_1M, spec->base);
		cond_resched();
	}
	return 0;
}

static int tdma_check_range(const struct tdma_spec *spec)
{
	u64 end;

	if (spec->base % TDMA_GRANULE_SIZE)
		return tdma_refuse(spec, -EINVAL, "base=%#llx is not aligned to 2M; try %#llx",
				   spec->base, round_up(spec->base, TDMA_GRANULE_SIZE));
	if (check_add_overflow(spec->base, spec->size, &end) || end > spec->below)
		return tdma_refuse(spec, -EINVAL,
				   "base=%#llx: the range ends above %#llx; pick a lower one",
				   spec->base, spec->below);
	if (region_intersects(spec->base, spec->size, IORESOURCE_SYSTEM_RAM, IORES_DESC_NONE) !=
	    REGION_DISJOINT)
		return tdma_refuse(spec, -EBUSY,
				   "base=%#llx: the range is in use by the kernel; boot with memmap=%lluM$%#llx",
				   spec->base, spec->size / SZ_1M, spec->base);
	return tdma_check_e820(spec);
}

/*
 * Fix up two things after memremap_pages(). It initialises only a folio's first
 * tail pages, and expects the vmemmap to repeat them, which does not happen in a
 * memory section that also holds boot memory. It also marks the pages reserved.
 * VFIO never unpins a reserved page, and maps one from a dma-buf without a pin.
 */
static void tdma_finish_folio(struct folio *folio)
{
	struct page *pages = folio_page(folio, 0);
	unsigned int i;

	for (i = 0; i < TDMA_GRANULE_PAGES; i++) {
		if (page_folio(&pages[i]) != folio)
			pages[i] = pages[i - 1];
		if (test_bit(PG_reserved, folio_flags(folio, i)))
			clear_bit(PG_reserved, folio_flags(folio, i));
	}
}

/*
 * memory_failure() marks a bad page of device memory only if it belongs to a DAX
 * file. Do what it does for a driver's ordinary page: mark it, and return -EBUSY.
 */
static int tdma_memory_failure(struct dev_pagemap *pgmap, unsigned long pfn, unsigned long pages,
			       int flags)
{
	while (pages--)
		SetPageHWPoison(pfn_to_page(pfn++));
	return -EBUSY;
}

static const struct dev_pagemap_ops tdma_pagemap_ops = {
	.memory_failure = tdma_memory_failure,
};

/*
 * A hibernation image has no ZONE_DEVICE pages. Even an unused pool would suffer, since its free
 * granules would no longer be zero.
 */
static int tdma_refuse_hibernation(struct notifier_block *block, unsigned long event, void *unused)
{
	if (event != PM_HIBERNATION_PREPARE)
		return NOTIFY_DONE;
	pr_err("hibernation would lose the contents of a base= pool; destroy that pool first\n");
	return notifier_from_errno(-EBUSY);
}

static int tdma_add_pages(struct tdma_region *region)
{
	struct tdma_carveout *carveout;
	struct dev_pagemap *pgmap;
	void *mapped;
	u32 slot;

	carveout = kzalloc(sizeof(*carveout), GFP_KERNEL);
	if (!carveout)
		return -ENOMEM;
	pgmap = &carveout->pgmap;
	pgmap->type = MEMORY_DEVICE_GENERIC;
	pgmap->ops = &tdma_pagemap_ops;
	pgmap->vmemmap_shift = TDMA_GRANULE_ORDER;
	pgmap->nr_range = 1;
	pgmap->range.start = PFN_PHYS(region->pfn);
	pgmap->range.end = pgmap->range.start + tdma_bytes(region->nr_slots) - 1;

	mapped = memremap_pages(pgmap, region->node);
	if (IS_ERR(mapped)) {
		kfree(carveout);
		return PTR_ERR(mapped);
	}
	for (slot = 0; slot < region->nr_slots; slot++) {
		tdma_finish_folio(pfn_folio(region->pfn + slot * TDMA_GRANULE_PAGES));
		cond_resched();
	}
	/* This fails only for a block that is registered already. */
	carveout->power.notifier_call = tdma_refuse_hibernation;
	register_pm_notifier(&carveout->power);
	region->pgmap = pgmap;
	return 0;
}

int tdma_carveout_map(struct tdma_region *region, const struct tdma_spec *spec)
{
	int err = tdma_check_range(spec);

	if (err)
		return err;
	if (!request_mem_region(spec->base, spec->size, KBUILD_MODNAME))
		return tdma_refuse(spec, -EBUSY,
				   "base=%#llx: the range is in use by a driver or another pool; see /proc/iomem",
				   spec->base);

	region->pfn = PHYS_PFN(spec->base);
	region->node = spec->node != NUMA_NO_NODE ? spec->node : phys_to_target_node(spec->base);
	if (region->node == NUMA_NO_NODE || !node_online(region->node))
		region->node = first_memory_node;

	err = tdma_add_pages(region);
	if (err) {
		release_mem_region(spec->base, spec->size);
		return tdma_refuse(spec, err, "base=%#llx: cannot map the range (%pe); try less",
				   spec->base, ERR_PTR(err));
	}
	return 0;
}

void tdma_carveout_unmap(struct tdma_region *region)
{
	struct tdma_carveout *carveout = container_of(region->pgmap, struct tdma_carveout, pgmap);

	unregister_pm_notifier(&carveout->power);
	memunmap_pages(region->pgmap);
	release_mem_region(PFN_PHYS(region->pfn), tdma_bytes(region->nr_slots));
	kfree(carveout);
}
