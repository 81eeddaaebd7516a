// SPDX-License-Identifier: GPL-2.0-only
/*
 * Exporting granules as a dma-buf. An export keeps its granules from being reused, even
 * after their holder has freed them or gone away, and has a reference to their pool.
 */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "abi/dmabuf.h"
#include "compat.h"
#include "core/file.h"
#include "core/granule.h"

/* MODULE_IMPORT_NS() takes a bare name on some kernels, and a string on others. */
MODULE_INFO(import_ns, "DMA_BUF");

struct tdma_export {
	struct tdma_pool *pool;
	phys_addr_t highest;	/* its highest physical address */
	bool read_only;
	struct mutex lock; /* protects @mappings */
	struct list_head mappings;
	u32 count;
	u32 slots[];
};

/* One device's DMA mapping of an export. */
struct tdma_mapping {
	struct sg_table table;
	struct device *dev;
	enum dma_data_direction direction;
	struct list_head link;
};

static phys_addr_t tdma_export_phys(const struct tdma_export *export, u32 index)
{
	return tdma_region_phys(&export->pool->region, export->slots[index]);
}

/* The DMA API would copy unreachable memory to a bounce buffer, which is not shared. */
static bool tdma_device_can_reach(struct device *dev, const struct tdma_export *export)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	if (domain && domain->type != IOMMU_DOMAIN_IDENTITY)
		return true;
	return export->highest <= min_not_zero(dma_get_mask(dev), dev->bus_dma_limit);
}

/* The longest segment from @at that @dev accepts. */
static unsigned int tdma_segment_length(struct device *dev, phys_addr_t at, phys_addr_t end)
{
	u64 longest = min_t(u64, dma_get_max_seg_size(dev), dma_max_mapping_size(dev));
	u64 last = min_t(u64, at | dma_get_seg_boundary(dev), end - 1);

	if (longest > PAGE_SIZE)
		longest = round_down(longest, PAGE_SIZE);
	return min(longest, last - at + 1);
}

/* Count the segments that @dev needs, and also set them from @sg on unless that is NULL. */
static unsigned int tdma_walk_segments(const struct tdma_export *export, struct device *dev,
				       struct scatterlist *sg)
{
	unsigned int segments = 0, length;
	u32 index = 0;

	while (index < export->count) {
		phys_addr_t at = tdma_export_phys(export, index), end = at + TDMA_GRANULE_SIZE;

		while (++index < export->count && tdma_export_phys(export, index) == end)
			end += TDMA_GRANULE_SIZE;
		for (; at < end; at += length, segments++) {
			length = tdma_segment_length(dev, at, end);
			if (!sg)
				continue;
			sg_set_page(sg, pfn_to_page(PHYS_PFN(at)), length, offset_in_page(at));
			sg = sg_next(sg);
		}
	}
	return segments;
}

static int tdma_fill_table(struct sg_table *table, struct device *dev,
			   const struct tdma_export *export)
{
	int err = sg_alloc_table(table, tdma_walk_segments(export, dev, NULL), GFP_KERNEL);

	if (!err)
		tdma_walk_segments(export, dev, table->sgl);
	return err;
}

static struct sg_table *tdma_dmabuf_map(struct dma_buf_attachment *attachment,
					enum dma_data_direction direction)
{
	struct tdma_export *export = attachment->dmabuf->priv;
	struct tdma_mapping *mapping;
	int err;

	if (export->read_only && direction != DMA_TO_DEVICE)
		return ERR_PTR(-EACCES);
	if (!tdma_device_can_reach(attachment->dev, export))
		return ERR_PTR(-ERANGE);

	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);
	if (!mapping)
		return ERR_PTR(-ENOMEM);
	mapping->dev = attachment->dev;
	mapping->direction = direction;

	err = tdma_fill_table(&mapping->table, mapping->dev, export);
	if (err)
		goto free_mapping;
	err = dma_map_sgtable(mapping->dev, &mapping->table, direction, DMA_ATTR_NO_WARN);
	if (err)
		goto free_table;

	mutex_lock(&export->lock);
	list_add(&mapping->link, &export->mappings);
	mutex_unlock(&export->lock);
	return &mapping->table;

free_table:
	sg_free_table(&mapping->table);
free_mapping:
	kfree(mapping);
	return ERR_PTR(err);
}

static void tdma_dmabuf_unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
			      enum dma_data_direction direction)
{
	struct tdma_mapping *mapping = container_of(table, struct tdma_mapping, table);
	struct tdma_export *export = attachment->dmabuf->priv;

	mutex_lock(&export->lock);
	list_del(&mapping->link);
	mutex_unlock(&export->lock);

	dma_unmap_sgtable(mapping->dev, table, mapping->direction, 0);
	sg_free_table(table);
	kfree(mapping);
}

/* The DMA API needs each mapping's own direction, not that of the CPU's access. */
static int tdma_sync_mappings(struct tdma_export *export,
			      void (*sync)(struct device *, struct sg_table *,
					   enum dma_data_direction))
{
	struct tdma_mapping *mapping;

	mutex_lock(&export->lock);
	list_for_each_entry(mapping, &export->mappings, link)
		sync(mapping->dev, &mapping->table, mapping->direction);
	mutex_unlock(&export->lock);
	return 0;
}

static int tdma_dmabuf_begin_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	return tdma_sync_mappings(dmabuf->priv, dma_sync_sgtable_for_cpu);
}

static int tdma_dmabuf_end_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	return tdma_sync_mappings(dmabuf->priv, dma_sync_sgtable_for_device);
}

/*
 * Map by frame number, since the folios may still be in their holder's address
 * space. Do not use remap_pfn_range(): for a base= pool, x86 would record the range
 * and lose track of it when the VMA is split. One fault maps the rest of a granule.
 */
static vm_fault_t tdma_dmabuf_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct tdma_export *export = vma->vm_private_data;
	pgoff_t index = vmf->pgoff >> TDMA_GRANULE_ORDER;
	unsigned long at = vmf->address, pfn;
	vm_fault_t ret;

	if (index >= export->count)
		return VM_FAULT_SIGBUS;
	pfn = PHYS_PFN(tdma_export_phys(export, index)) + vmf->pgoff % TDMA_GRANULE_PAGES;
	do {
		ret = vmf_insert_pfn(vma, at, pfn++);
		at += PAGE_SIZE;
	} while (ret == VM_FAULT_NOPAGE && at < vma->vm_end && pfn % TDMA_GRANULE_PAGES);
	return ret;
}

static const struct vm_operations_struct tdma_dmabuf_vm_ops = {
	.fault = tdma_dmabuf_fault,
};

/* The dma-buf core has checked the range, and the VMA has a reference to the dma-buf. */
static int tdma_dmabuf_mmap(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	struct tdma_export *export = dmabuf->priv;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	/* If an importer calls dma_buf_mmap(), only its own file's mode has been checked. */
	if (export->read_only) {
		if (vma->vm_flags & VM_WRITE)
			return -EACCES;
		vm_flags_clear(vma, VM_MAYWRITE);
	}

	vm_flags_set(vma, VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &tdma_dmabuf_vm_ops;
	vma->vm_private_data = export;
	return 0;
}

static void *tdma_vmap_scattered(const struct tdma_export *export)
{
	unsigned long count = export->count * TDMA_GRANULE_PAGES, i;
	struct page **pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL | __GFP_NOWARN);
	void *address;

	if (!pages)
		return NULL;
	for (i = 0; i < count; i++)
		pages[i] = pfn_to_page(PHYS_PFN(tdma_export_phys(export, i / TDMA_GRANULE_PAGES)) +
				       i % TDMA_GRANULE_PAGES);
	address = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return address;
}

static int tdma_dmabuf_vmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	const struct tdma_export *export = dmabuf->priv;
	void *address = tdma_pool_scattered(export->pool) ? tdma_vmap_scattered(export) :
			phys_to_virt(tdma_export_phys(export, 0));

	if (!address)
		return -ENOMEM;
	iosys_map_set_vaddr(map, address);
	return 0;
}

static void tdma_dmabuf_vunmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	const struct tdma_export *export = dmabuf->priv;

	if (tdma_pool_scattered(export->pool))
		vunmap(map->vaddr);
}

static struct tdma_export *tdma_export_create(struct tdma_holder *holder, struct tdma_run run)
{
	struct tdma_pool *pool = holder->pool;
	struct tdma_export *export;
	bool owned;
	u32 i;

	export = kvzalloc(struct_size(export, slots, run.count), GFP_KERNEL_ACCOUNT);
	if (!export)
		return ERR_PTR(-ENOMEM);
	for (i = 0; i < run.count; i++)
		export->slots[i] = holder->kind == TDMA_HOLDER_CLIENT ? run.first + i :
				   tdma_file_slot(tdma_file_of(holder), run.first + i);

	mutex_lock(&pool->lock);
	owned = tdma_granules_get_export(holder, export->slots, run.count);
	mutex_unlock(&pool->lock);
	if (!owned) {
		kvfree(export);
		return ERR_PTR(-ENOENT);
	}

	export->pool = tdma_pool_get(pool);
	export->count = run.count;
	for (i = 0; i < run.count; i++)
		export->highest = max_t(phys_addr_t, export->highest,
					tdma_export_phys(export, i) + TDMA_GRANULE_SIZE - 1);
	mutex_init(&export->lock);
	INIT_LIST_HEAD(&export->mappings);
	return export;
}

static void tdma_export_destroy(struct tdma_export *export)
{
	/* An importer that did not unmap may still be doing DMA, so leak the granules. */
	if (WARN_ON(!list_empty(&export->mappings)))
		return;

	mutex_lock(&export->pool->lock);
	tdma_granules_put_export(export->pool, export->slots, export->count);
	tdma_pool_assert_valid(export->pool);
	mutex_unlock(&export->pool->lock);
	tdma_pool_put(export->pool);
	mutex_destroy(&export->lock);
	kvfree(export);
}

static void tdma_dmabuf_release(struct dma_buf *dmabuf)
{
	tdma_export_destroy(dmabuf->priv);
}

#define TDMA_DMABUF_OPS						\
	.map_dma_buf = tdma_dmabuf_map,				\
	.unmap_dma_buf = tdma_dmabuf_unmap,			\
	.begin_cpu_access = tdma_dmabuf_begin_cpu_access,	\
	.end_cpu_access = tdma_dmabuf_end_cpu_access,		\
	.mmap = tdma_dmabuf_mmap,				\
	.release = tdma_dmabuf_release

static const struct dma_buf_ops tdma_writable_ops = {
	TDMA_DMABUF_OPS,
	.vmap = tdma_dmabuf_vmap,
	.vunmap = tdma_dmabuf_vunmap,
};

/* No ->vmap(): a kernel mapping is writable, and the dma-buf core warns if one is refused. */
static const struct dma_buf_ops tdma_read_only_ops = { TDMA_DMABUF_OPS };

/* @run is of the holder's indexes. Return the new dma-buf's descriptor, or a negative errno. */
int tdma_dmabuf_export(struct tdma_holder *holder, struct tdma_run run, bool read_only)
{
	struct tdma_export *export = tdma_export_create(holder, run);
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *dmabuf;
	int fd;

	if (IS_ERR(export))
		return PTR_ERR(export);
	export->read_only = read_only;

	info.ops = read_only ? &tdma_read_only_ops : &tdma_writable_ops;
	info.size = tdma_bytes(run.count);
	info.flags = read_only ? O_RDONLY : O_RDWR;
	info.priv = export;
	dmabuf = dma_buf_export(&info);
	if (IS_ERR(dmabuf)) {
		tdma_export_destroy(export);
		return PTR_ERR(dmabuf);
	}

	/* From here the dma-buf owns the export. */
	fd = dma_buf_fd(dmabuf, O_CLOEXEC);
	if (fd < 0)
		dma_buf_put(dmabuf);
	return fd;
}
