// SPDX-License-Identifier: GPL-2.0-only
/*
 * The operations of a regular inode, on tdmafs or anonymous. Its i_private is its struct
 * tdma_file. Reading, writing and splicing copy under the inode's lock, which keeps the
 * file in place, and so take no reference to a granule.
 */
#include <linux/fs.h>
#include <linux/falloc.h>
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/uio.h>

#include "abi/fault.h"
#include "abi/file_ioctl.h"
#include "abi/file_map.h"
#include "abi/file_ops.h"
#include "compat.h"
#include "core/resize.h"

/* Copy @length bytes at @pos, in @iter's direction. Returns how many, or an errno if none. */
static ssize_t tdma_copy(struct tdma_file *file, loff_t pos, size_t length, struct iov_iter *iter)
{
	size_t done = 0;
	int err = 0;

	while (done < length && !err) {
		void *address;
		size_t span = tdma_file_span(file, pos + done, length - done, &address);
		size_t copied;

		if (iov_iter_rw(iter) == WRITE) {
			copied = copy_from_iter(address, span, iter);
			flush_dcache_folio(virt_to_folio(address));
		} else {
			copied = copy_to_iter(address, span, iter);
		}
		done += copied;

		/* A copy may stop some bytes before the fault, so go on until none is made. */
		if (!span)
			err = -EIO;
		else if (!copied)
			err = -EFAULT;
		else if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}
	return done ?: err;
}

static ssize_t tdma_file_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	ssize_t ret = 0;
	loff_t length;

	if (down_read_killable(&inode->i_rwsem))
		return -EINTR;
	length = min_t(loff_t, i_size_read(inode) - iocb->ki_pos, iov_iter_count(to));
	if (length > 0)
		ret = tdma_copy(inode->i_private, iocb->ki_pos, length, to);
	inode_unlock_shared(inode);

	if (ret > 0)
		iocb->ki_pos += ret;
	file_accessed(iocb->ki_filp);
	return ret;
}

/* Either there is room for all of it, or nothing is written. */
static ssize_t tdma_file_write_locked(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	struct tdma_file *file = inode->i_private;
	u32 had = file->run.count;
	ssize_t ret = generic_write_checks(iocb, from);

	if (ret <= 0)
		return ret;
	ret = tdma_file_reserve(file, iocb->ki_pos + ret) ?: file_modified(iocb->ki_filp);
	if (!ret) {
		tdma_file_zero_tail(file, iocb->ki_pos);
		ret = tdma_copy(file, iocb->ki_pos, iov_iter_count(from), from);
	}
	if (ret > 0) {
		iocb->ki_pos += ret;
		if (iocb->ki_pos > i_size_read(inode))
			tdma_file_set_size(file, iocb->ki_pos);
	}
	/* A short write leaves granules over. */
	tdma_file_trim(file, had);
	return ret;
}

static ssize_t tdma_file_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	ssize_t ret;

	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	ret = tdma_file_write_locked(iocb, from);
	inode_unlock(inode);
	return ret;
}

static int tdma_file_fallocate_locked(struct file *filp, int mode, loff_t end)
{
	struct inode *inode = file_inode(filp);
	struct tdma_file *file = inode->i_private;
	u32 had = file->run.count;
	int err = inode_newsize_ok(inode, end) ?: tdma_file_reserve(file, end) ?:
		  file_modified(filp);

	if (err) {
		tdma_file_trim(file, had);
		return err;
	}
	if ((mode & FALLOC_FL_KEEP_SIZE) || end <= i_size_read(inode))
		return 0;
	return tdma_file_resize(file, end);
}

/* A file has no holes, so this allocates all that comes before @offset too. */
static long tdma_file_fallocate(struct file *filp, int mode, loff_t offset, loff_t length)
{
	struct inode *inode = file_inode(filp);
	int err;

	if (mode & ~FALLOC_FL_KEEP_SIZE)
		return -EOPNOTSUPP;
	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	err = tdma_file_fallocate_locked(filp, mode, offset + length);
	inode_unlock(inode);
	return err;
}

static int tdma_file_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	loff_t old_size = i_size_read(inode);
	int err = setattr_prepare(idmap, dentry, attr);

	if (!err && (attr->ia_valid & ATTR_SIZE))
		err = tdma_file_resize(inode->i_private, attr->ia_size);
	if (err)
		return err;
	setattr_copy(idmap, inode, attr);
	/* truncate(), unlike ftruncate(), leaves the times to the filesystem. */
	if (i_size_read(inode) != old_size && !(attr->ia_valid & ATTR_MTIME))
		inode_set_mtime_to_ts(inode, inode_set_ctime_current(inode));
	return 0;
}

/* As on tmpfs, O_DIRECT is accepted and changes nothing. */
static int tdma_file_open(struct inode *inode, struct file *filp)
{
	filp->f_mode |= FMODE_CAN_ODIRECT;
	return generic_file_open(inode, filp);
}

static void tdma_file_show_fdinfo(struct seq_file *out, struct file *filp)
{
	struct tdma_file *file = file_inode(filp)->i_private;
	struct tdma_pool *pool = file->holder.pool;
	struct tdma_file_stats stats;

	mutex_lock(&pool->lock);
	tdma_file_read_stats(file, &stats);
	mutex_unlock(&pool->lock);

	seq_printf(out, "tdma-pool:\t%u\n", pool->id);
	seq_printf(out, "tdma-file:\t%u\n", file->holder.id);
	seq_printf(out, "tdma-used-bytes:\t%llu\n", stats.used_bytes);
}

/* No .owner: an open file holds its superblock, which holds the module for longer. */
static const struct file_operations tdma_file_fops = {
	.open = tdma_file_open,
	.llseek = generic_file_llseek,
	.read_iter = tdma_file_read_iter,
	.write_iter = tdma_file_write_iter,
	.splice_read = copy_splice_read,
	.splice_write = iter_file_splice_write,
	.fallocate = tdma_file_fallocate,
	.fsync = noop_fsync,
	.setlease = generic_setlease,
	.mmap = tdma_file_mmap,
	.get_unmapped_area = tdma_get_unmapped_area,
	.unlocked_ioctl = tdma_file_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = tdma_file_show_fdinfo,
};

static const struct inode_operations tdma_file_iops = {
	.setattr = tdma_file_setattr,
};

/*
 * A granule is in no page cache. But some callers, such as MADV_COLLAPSE, fill the cache of any
 * regular file without checking that it has this operation.
 */
static int tdma_refuse_read_folio(struct file *filp, struct folio *folio)
{
	folio_unlock(folio);
	return -EIO;
}

static const struct address_space_operations tdma_file_aops = {
	.read_folio = tdma_refuse_read_folio,
	.dirty_folio = noop_dirty_folio,
};

/* Make a new inode an empty file. Its superblock's ->evict_inode() must call the next function. */
int tdma_inode_make_regular(struct inode *inode, struct tdma_pool *pool,
			    const struct tdma_account *payer, struct tdma_limit *limit,
			    bool anonymous)
{
	struct tdma_file *file = tdma_file_create(pool, payer, inode, limit, anonymous);

	if (IS_ERR(file))
		return PTR_ERR(file);
	inode->i_private = file;
	inode->i_op = &tdma_file_iops;
	inode->i_fop = &tdma_file_fops;
	inode->i_mapping->a_ops = &tdma_file_aops;
	return 0;
}

/* For an inode of any type. */
void tdma_inode_evict(struct inode *inode)
{
	if (inode->i_private)
		tdma_file_destroy(inode->i_private);
	truncate_inode_pages_final(inode->i_mapping);
	clear_inode(inode);
}
