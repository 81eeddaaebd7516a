// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls of a file, whose offsets are the file's. The inode's lock keeps the file in place. */
#include <linux/nospec.h>

#include "abi/call.h"
#include "abi/dmabuf.h"
#include "abi/file_ioctl.h"
#include "core/file.h"

/* Granules that are only reserved, beyond the size, are out of reach. @run is of indexes. */
static int tdma_file_find_run(const struct tdma_file *file, u64 offset, u64 length,
			      struct tdma_run *run)
{
	u64 filled = tdma_granules_for(i_size_read(file->inode));
	u64 index = offset >> TDMA_GRANULE_SHIFT, count = length >> TDMA_GRANULE_SHIFT;

	lockdep_assert_held(&file->inode->i_rwsem);

	if (index + count > filled)
		return -ENOENT;
	*run = (struct tdma_run){ array_index_nospec(index, filled), count };
	return 0;
}

static int tdma_ioctl_phys(struct tdma_call *call)
{
	struct tdma_file *file = tdma_file_of(call->holder);
	struct tdma_run run;
	int err = tdma_check_phys(call->holder->pool);
	u32 slot = 0;

	if (err)
		return err;
	if (down_read_killable(&file->inode->i_rwsem))
		return -EINTR;
	err = tdma_file_find_run(file, call->arg.phys.offset, TDMA_GRANULE_SIZE, &run);
	if (!err)
		slot = tdma_file_slot(file, run.first);
	inode_unlock_shared(file->inode);
	return err ?: tdma_reply_phys(call, slot);
}

static int tdma_ioctl_export(struct tdma_call *call)
{
	const struct tdma_ioc_export *export = &call->arg.export;
	bool read_only = export->flags & TDMA_IOC_EXPORT_READ_ONLY;
	struct tdma_file *file = tdma_file_of(call->holder);
	fmode_t mode = call->file->f_mode;
	struct tdma_run run;
	int ret;

	if (!(mode & FMODE_READ) || (!read_only && !(mode & FMODE_WRITE)))
		return -EACCES;
	ret = tdma_check_granules(export->offset, export->length);
	if (ret)
		return ret;

	if (down_read_killable(&file->inode->i_rwsem))
		return -EINTR;
	ret = tdma_file_find_run(file, export->offset, export->length, &run) ?:
	      tdma_dmabuf_export(call->holder, run, read_only);
	inode_unlock_shared(file->inode);
	return ret;
}

static int tdma_ioctl_file_info(struct tdma_call *call)
{
	call->arg.file_info.out_pool = call->holder->pool->id;
	call->arg.file_info.out_id = call->holder->id;
	return tdma_reply(call);
}

static const struct tdma_ioctl_op tdma_file_ioctl_ops[] = {
	[TDMA_NR_PHYS] = TDMA_IOCTL(phys, out_phys, 0),
	[TDMA_NR_EXPORT] = TDMA_IOCTL(export, length, TDMA_IOC_EXPORT_READ_ONLY),
	[TDMA_NR_FILE_INFO] = TDMA_IOCTL(file_info, out_id, 0),
};

long tdma_file_ioctl(struct file *filp, unsigned int cmd, unsigned long arg)
{
	struct tdma_file *file = file_inode(filp)->i_private;

	return tdma_dispatch(tdma_file_ioctl_ops, ARRAY_SIZE(tdma_file_ioctl_ops), &file->holder,
			     filp, cmd, arg);
}
