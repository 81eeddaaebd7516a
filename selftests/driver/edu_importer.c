// SPDX-License-Identifier: GPL-2.0-only
/*
 * A dma-buf importer for QEMU's edu device, for the selftests alone. It lets root choose the
 * device's limits, and even has it write to a read-only mapping.
 */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/iopoll.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/uaccess.h>

#include "edu_importer.h"

#define EDU_DMA_SOURCE		0x80
#define EDU_DMA_TARGET		0x88
#define EDU_DMA_LENGTH		0x90
#define EDU_DMA_COMMAND		0x98
#define EDU_DMA_RUN		BIT(0)
#define EDU_DMA_TO_MEMORY	BIT(1)
#define EDU_BUFFER		0x40000

union edu_argument {
	struct edu_import import;
	struct edu_segment segment;
	struct edu_copy copy;
};

static DEFINE_MUTEX(edu_lock);

/* The guest has one such device. edu_lock guards all of this. */
static struct {
	struct device *dev;
	void __iomem *registers;
	struct file *importer;
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
	enum dma_data_direction direction;
} edu;

static int edu_attach(struct dma_buf *dmabuf)
{
	edu.attachment = dma_buf_attach(dmabuf, edu.dev);
	if (IS_ERR(edu.attachment))
		return PTR_ERR(edu.attachment);

	dma_resv_lock(dmabuf->resv, NULL);
	edu.table = dma_buf_map_attachment(edu.attachment, edu.direction);
	dma_resv_unlock(dmabuf->resv);
	if (IS_ERR(edu.table))
		dma_buf_detach(dmabuf, edu.attachment);
	return PTR_ERR_OR_ZERO(edu.table);
}

static int edu_import(struct file *file, const struct edu_import *import)
{
	struct dma_buf *dmabuf;
	int err;

	if (edu.importer)
		return -EBUSY;
	if (!import->address_bits || import->address_bits > 64)
		return -EINVAL;
	/* Not through dma_set_mask(), which on arm64 refuses fewer than 32 bits. */
	*edu.dev->dma_mask = U64_MAX >> (64 - import->address_bits);
	dma_set_max_seg_size(edu.dev, import->max_segment);
	dma_set_seg_boundary(edu.dev, import->boundary_mask);
	edu.direction = import->read_only ? DMA_TO_DEVICE : DMA_BIDIRECTIONAL;

	dmabuf = dma_buf_get(import->fd);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	err = edu_attach(dmabuf);
	if (err)
		dma_buf_put(dmabuf);
	else
		edu.importer = file;
	return err;
}

static void edu_detach(void)
{
	struct dma_buf *dmabuf = edu.attachment->dmabuf;

	dma_resv_lock(dmabuf->resv, NULL);
	dma_buf_unmap_attachment(edu.attachment, edu.table, edu.direction);
	dma_resv_unlock(dmabuf->resv);
	dma_buf_detach(dmabuf, edu.attachment);
	dma_buf_put(dmabuf);
	edu.importer = NULL;
}

static int edu_describe(struct edu_segment *segment)
{
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_dma_sg(edu.table, sg, i) {
		if (i == segment->index) {
			segment->out_address = sg_dma_address(sg);
			segment->out_length = sg_dma_len(sg);
			return 0;
		}
	}
	return -ENOENT;
}

static int edu_transfer(dma_addr_t memory, u32 buffer, u32 length, u64 direction)
{
	u64 command;

	writeq(direction ? buffer : memory, edu.registers + EDU_DMA_SOURCE);
	writeq(direction ? memory : buffer, edu.registers + EDU_DMA_TARGET);
	writeq(length, edu.registers + EDU_DMA_LENGTH);
	writeq(EDU_DMA_RUN | direction, edu.registers + EDU_DMA_COMMAND);
	return readq_poll_timeout(edu.registers + EDU_DMA_COMMAND, command,
				  !(command & EDU_DMA_RUN), 20 * USEC_PER_MSEC, 10 * USEC_PER_SEC);
}

/* Copy between the device's internal buffer and @offset in the dma-buf, a segment at a time. */
static int edu_move(u32 offset, u32 length, u64 direction)
{
	struct scatterlist *sg;
	u64 start = 0;
	unsigned int i;
	int err = 0;

	for_each_sgtable_dma_sg(edu.table, sg, i) {
		u64 from = max_t(u64, start, offset);
		u64 to = min(start + sg_dma_len(sg), (u64)offset + length);

		if (from < to && !err)
			err = edu_transfer(sg_dma_address(sg) + from - start,
					   EDU_BUFFER + from - offset, to - from, direction);
		start += sg_dma_len(sg);
	}
	return err;
}

static int edu_dma_copy(const struct edu_copy *copy)
{
	return edu_move(copy->source, copy->length, 0) ?:
	       edu_move(copy->target, copy->length, EDU_DMA_TO_MEMORY);
}

/* Copy with the CPU, as the driver of a device without DMA does, such as a USB camera's. */
static int edu_vmap_copy(const struct edu_copy *copy)
{
	struct dma_buf *dmabuf = edu.attachment->dmabuf;
	struct iosys_map map;
	int err;

	dma_resv_lock(dmabuf->resv, NULL);
	err = dma_buf_vmap(dmabuf, &map);
	if (!err) {
		memmove(map.vaddr + copy->target, map.vaddr + copy->source, copy->length);
		dma_buf_vunmap(dmabuf, &map);
	}
	dma_resv_unlock(dmabuf->resv);
	return err ?: dma_buf_end_cpu_access(dmabuf, DMA_BIDIRECTIONAL);
}

static bool edu_copy_fits(const struct edu_copy *copy)
{
	return copy->length <= EDU_MAX_COPY &&
	       (u64)max(copy->target, copy->source) + copy->length <= edu.attachment->dmabuf->size;
}

static int edu_run(struct file *file, unsigned int cmd, union edu_argument *arg)
{
	if (!edu.dev)
		return -ENODEV;
	if (cmd == EDU_IMPORT)
		return edu_import(file, &arg->import);
	if (edu.importer != file)
		return -EBADFD;

	switch (cmd) {
	case EDU_SEGMENT:
		return edu_describe(&arg->segment);
	case EDU_DMA_COPY:
		return edu_copy_fits(&arg->copy) ? edu_dma_copy(&arg->copy) : -ERANGE;
	case EDU_VMAP_COPY:
		return edu_copy_fits(&arg->copy) ? edu_vmap_copy(&arg->copy) : -ERANGE;
	}
	return -ENOTTY;
}

static long edu_ioctl(struct file *file, unsigned int cmd, unsigned long address)
{
	void __user *user = (void __user *)address;
	size_t size = _IOC_SIZE(cmd);
	union edu_argument arg = {};
	int err;

	if (size > sizeof(arg))
		return -ENOTTY;
	if (copy_from_user(&arg, user, size))
		return -EFAULT;

	mutex_lock(&edu_lock);
	err = edu_run(file, cmd, &arg);
	mutex_unlock(&edu_lock);

	if (!err && cmd == EDU_SEGMENT && copy_to_user(user, &arg, sizeof(arg.segment)))
		return -EFAULT;
	return err;
}

/* As in DRM's helpers, mmap() has checked this file's access mode, not the dma-buf's. */
static int edu_mmap(struct file *file, struct vm_area_struct *vma)
{
	int err = -EBADFD;

	mutex_lock(&edu_lock);
	if (edu.importer == file)
		err = dma_buf_mmap(edu.attachment->dmabuf, vma, vma->vm_pgoff);
	mutex_unlock(&edu_lock);
	return err;
}

static int edu_release(struct inode *inode, struct file *file)
{
	mutex_lock(&edu_lock);
	if (edu.importer == file)
		edu_detach();
	mutex_unlock(&edu_lock);
	return 0;
}

static const struct file_operations edu_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = edu_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = edu_mmap,
	.release = edu_release,
};

static struct miscdevice edu_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &edu_fops,
};

static int edu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	void __iomem *registers;
	int err = pcim_enable_device(pdev);

	if (err)
		return err;
	registers = pcim_iomap(pdev, 0, 0);
	if (!registers)
		return -ENOMEM;
	pci_set_master(pdev);

	mutex_lock(&edu_lock);
	err = edu.dev ? -EBUSY : misc_register(&edu_misc);
	if (!err) {
		edu.dev = &pdev->dev;
		edu.registers = registers;
	}
	mutex_unlock(&edu_lock);
	return err;
}

static void edu_remove(struct pci_dev *pdev)
{
	misc_deregister(&edu_misc);
	mutex_lock(&edu_lock);
	if (edu.importer)
		edu_detach();
	edu.dev = NULL;
	mutex_unlock(&edu_lock);
}

static const struct pci_device_id edu_ids[] = {
	{ PCI_DEVICE(0x1234, 0x11e8) },
	{}
};

static struct pci_driver edu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = edu_ids,
	.probe = edu_probe,
	.remove = edu_remove,
};
module_pci_driver(edu_driver);

/* MODULE_IMPORT_NS() takes a bare name on some kernels, and a string on others. */
MODULE_INFO(import_ns, "DMA_BUF");
MODULE_DESCRIPTION("A dma-buf importer for tdma's selftests");
MODULE_LICENSE("GPL");
