// SPDX-License-Identifier: GPL-2.0-only
/*
 * Exporting a run as a dma-buf. An export keeps its granules from being reused, even
 * after their holder has freed them or gone away, and has a reference to their pool.
 */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "abi/dmabuf.h"
#include "compat.h"
#include "core/granule.h"

/* MODULE_IMPORT_NS() takes a bare name on some kernels, and a string on others. */
MODULE_INFO(import_ns, "DMA_BUF");

struct tdma_export {
	struct tdma_pool *pool;
	struct tdma_run run;
	bool read_only;
	struct mutex lock; /* protects @mappings */
	struct list_head mappings;
};

/* One device's DMA mapping of an export. */
struct tdma_mapping {
	struct sg_table table;
	struct device *dev;
	enum dma_data_direction direction;
	struct list_head link;
};

static struct range tdma_export_range(const struct tdma_export *export)
{
	return tdma_region_range(&export->pool->region, export->run.first, export->run.count);
}

/* The DMA API would copy unreachable memory to a bounce buffer, which is not shared. */
static bool tdma_device_can_reach(struct device *dev, const struct tdma_export *export)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	if (domain && domain->type != IOMMU_DOMAIN_IDENTITY)
		return true;
	return tdma_export_range(export).end <= min_not_zero(dma_get_mask(dev), dev->bus_dma_limit);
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

static int tdma_fill_table(struct sg_table *table, struct device *dev,
			   const struct tdma_export *export)
{
	struct range range = tdma_export_range(export);
	phys_addr_t at, end = range.end + 1;
	unsigned int segments = 0, i;
	struct scatterlist *sg;
	int err;

	for (at = range.start; at < end; at += tdma_segment_length(dev, at, end))
		segments++;
	err = sg_alloc_table(table, segments, GFP_KERNEL);
	if (err)
		return err;

	at = range.start;
	for_each_sgtable_sg(table, sg, i) {
		sg_set_page(sg, pfn_to_page(PHYS_PFN(at)), tdma_segment_length(dev, at, end),
			    offset_in_page(at));
		at += sg->length;
	}
	return 0;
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

	if (index >= export->run.count)
		return VM_FAULT_SIGBUS;
	pfn = tdma_region_pfn(&export->pool->region, export->run.first + index,
			      vmf->pgoff % TDMA_GRANULE_PAGES);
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

static int tdma_dmabuf_vmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	iosys_map_set_vaddr(map, phys_to_virt(tdma_export_range(dmabuf->priv).start));
	return 0;
}

static struct tdma_export *tdma_export_create(struct tdma_holder *holder, struct tdma_run run)
{
	struct tdma_export *export = kzalloc(sizeof(*export), GFP_KERNEL_ACCOUNT);
	struct tdma_pool *pool = holder->pool;
	bool owned;

	if (!export)
		return ERR_PTR(-ENOMEM);

	mutex_lock(&pool->lock);
	owned = tdma_run_owned(holder, run);
	if (owned)
		tdma_run_get_export(pool, run);
	mutex_unlock(&pool->lock);
	if (!owned) {
		kfree(export);
		return ERR_PTR(-ENOENT);
	}

	export->pool = tdma_pool_get(pool);
	export->run = run;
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
	tdma_run_put_export(export->pool, export->run);
	tdma_pool_assert_valid(export->pool);
	mutex_unlock(&export->pool->lock);
	tdma_pool_put(export->pool);
	mutex_destroy(&export->lock);
	kfree(export);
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

static const struct dma_buf_ops tdma_writable_ops = { TDMA_DMABUF_OPS, .vmap = tdma_dmabuf_vmap };

/* No ->vmap(): a kernel mapping is writable, and the dma-buf core warns if one is refused. */
static const struct dma_buf_ops tdma_read_only_ops = { TDMA_DMABUF_OPS };

/* Return the new dma-buf's descriptor, or a negative errno. */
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
