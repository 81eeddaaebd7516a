// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ioctls: this file checks what userspace sends, and turns bytes into granules.
 * An offset into a client's window, divided by the granule size, is a slot.
 */
#include <linux/capability.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "abi/dmabuf.h"
#include "abi/ioctl.h"
#include "core/alloc.h"
#include "core/client.h"
#include "core/granule.h"

/* One ioctl in progress, with the kernel's copy of its struct. */
struct tdma_call {
	struct file *file;
	struct tdma_holder *holder;
	void __user *user;
	size_t reply_size;
	union {
		struct {
			u32 size;
			u32 flags;
		} head;
		struct tdma_ioc_info info;
		struct tdma_ioc_alloc alloc;
		struct tdma_ioc_free free;
		struct tdma_ioc_phys phys;
		struct tdma_ioc_export export;
	} arg;
};

static int tdma_reply(struct tdma_call *call)
{
	return copy_to_user(call->user, &call->arg, call->reply_size) ? -EFAULT : 0;
}

static int tdma_read_run(const struct tdma_pool *pool, u64 offset, u64 length, struct tdma_run *run)
{
	u64 end;

	if (check_add_overflow(offset, length, &end))
		return -EOVERFLOW;
	if (!length || !IS_ALIGNED(offset | length, TDMA_GRANULE_SIZE) ||
	    end > tdma_pool_window_size(pool))
		return -EINVAL;
	run->first = array_index_nospec(offset >> TDMA_GRANULE_SHIFT, pool->nr_slots);
	run->count = length >> TDMA_GRANULE_SHIFT;
	return 0;
}

static int tdma_ioctl_info(struct tdma_call *call)
{
	struct tdma_account *account = call->holder->account;
	struct tdma_ioc_info *info = &call->arg.info;
	struct tdma_pool *pool = call->holder->pool;
	u64 max_align = tdma_buddy_max_align(&pool->buddy);

	info->out_length = tdma_pool_window_size(pool);
	info->out_max_align = tdma_bytes(max_align);
	info->out_align_offset = tdma_bytes(tdma_buddy_align_up(&pool->buddy, 0, max_align));
	info->out_idle_length = tdma_client_idle_bitmap_size(pool);
	info->out_pool = pool->id;
	info->out_node = pool->region.node;

	mutex_lock(&pool->lock);
	info->out_free = tdma_bytes(pool->count[TDMA_GRANULE_FREE]);
	info->out_largest_free = tdma_bytes(tdma_buddy_longest(&pool->buddy));
	info->out_quota = tdma_account_quota(account);
	info->out_charged = tdma_bytes(account->charged);
	mutex_unlock(&pool->lock);
	return tdma_reply(call);
}

static int tdma_read_request(const struct tdma_pool *pool, const struct tdma_ioc_alloc *alloc,
			     struct tdma_request *request)
{
	struct tdma_run run;
	int err;

	*request = (struct tdma_request){
		.count = alloc->length >> TDMA_GRANULE_SHIFT,
		.align = max(alloc->align >> TDMA_GRANULE_SHIFT, 1ULL),
		.fixed = alloc->flags & TDMA_IOC_ALLOC_AT,
		.free_only = alloc->flags & TDMA_IOC_ALLOC_TRY,
		.quiet = alloc->flags & (TDMA_IOC_ALLOC_TRY | TDMA_IOC_ALLOC_QUIET),
		.timeout_ms = alloc->timeout_ms == TDMA_WAIT_FOREVER ? S64_MAX : alloc->timeout_ms,
	};
	if (alloc->pad)
		return -EOPNOTSUPP;
	if ((alloc->align && !is_power_of_2(alloc->align)) ||
	    request->align > tdma_buddy_max_align(&pool->buddy))
		return -EINVAL;
	if (!request->fixed)
		return alloc->offset || !alloc->length ||
		       !IS_ALIGNED(alloc->length, TDMA_GRANULE_SIZE) ? -EINVAL : 0;

	err = tdma_read_run(pool, alloc->offset, alloc->length, &run);
	if (err)
		return err;
	request->first = run.first;
	return tdma_buddy_align_up(&pool->buddy, run.first, request->align) == run.first ?
	       0 : -EINVAL;
}

static int tdma_ioctl_alloc(struct tdma_call *call)
{
	struct tdma_holder *holder = call->holder;
	struct tdma_request request;
	struct tdma_run run;
	int err;

	if (!(call->file->f_mode & FMODE_WRITE))
		return -EBADF;
	err = tdma_read_request(holder->pool, &call->arg.alloc, &request);
	if (err)
		return err;
	err = tdma_alloc_prepare(holder, &request, &run);
	if (err)
		return err;

	call->arg.alloc.out_offset = tdma_bytes(run.first);
	err = tdma_reply(call);
	if (err)
		tdma_alloc_abort(holder, run);
	else
		tdma_alloc_commit(holder, run, run.first);
	return err;
}

static int tdma_ioctl_free(struct tdma_call *call)
{
	const struct tdma_ioc_free *free = &call->arg.free;
	struct tdma_run run;
	int err = tdma_read_run(call->holder->pool, free->offset, free->length, &run);

	return err ?: tdma_free_run(call->holder, run);
}

static int tdma_ioctl_phys(struct tdma_call *call)
{
	struct tdma_ioc_phys *phys = &call->arg.phys;
	u64 start = round_down(phys->offset, TDMA_GRANULE_SIZE);
	struct tdma_pool *pool = call->holder->pool;
	struct tdma_run run;
	bool owned;

	if (!READ_ONCE(pool->unprivileged_phys) && !capable(CAP_SYS_RAWIO))
		return -EPERM;
	if (tdma_read_run(pool, start, TDMA_GRANULE_SIZE, &run))
		return -EINVAL;

	mutex_lock(&pool->lock);
	owned = tdma_run_owned(call->holder, run);
	mutex_unlock(&pool->lock);
	if (!owned)
		return -ENOENT;

	phys->out_phys = tdma_region_phys(&pool->region, run.first) + (phys->offset - start);
	return tdma_reply(call);
}

static int tdma_ioctl_export(struct tdma_call *call)
{
	const struct tdma_ioc_export *export = &call->arg.export;
	struct tdma_run run;
	int err = tdma_read_run(call->holder->pool, export->offset, export->length, &run);

	return err ?: tdma_dmabuf_export(call->holder, run,
					 export->flags & TDMA_IOC_EXPORT_READ_ONLY);
}

/* @last is the last field in the oldest version of the struct, and so sets its minimum size. */
#define TDMA_IOCTL(name, last, known_flags) {					\
	.handler = tdma_ioctl_##name,						\
	.size = sizeof(struct tdma_ioc_##name),					\
	.min_size = offsetofend(struct tdma_ioc_##name, last),			\
	.flags = (known_flags),							\
}

static const struct tdma_ioctl_op {
	int (*handler)(struct tdma_call *call);
	u32 size;
	u32 min_size;
	u32 flags;
} tdma_ioctl_ops[] = {
	[TDMA_NR_INFO] = TDMA_IOCTL(info, out_node, 0),
	[TDMA_NR_ALLOC] = TDMA_IOCTL(alloc, out_offset,
				     TDMA_IOC_ALLOC_AT | TDMA_IOC_ALLOC_TRY | TDMA_IOC_ALLOC_QUIET),
	[TDMA_NR_FREE] = TDMA_IOCTL(free, length, 0),
	[TDMA_NR_PHYS] = TDMA_IOCTL(phys, out_phys, 0),
	[TDMA_NR_EXPORT] = TDMA_IOCTL(export, length, TDMA_IOC_EXPORT_READ_ONLY),
};

long tdma_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct tdma_client *client = file->private_data;
	struct tdma_call call = {
		.file = file,
		.holder = &client->holder,
		.user = (void __user *)arg,
	};
	const struct tdma_ioctl_op *op;
	unsigned int nr = _IOC_NR(cmd);
	u32 size;
	int err;

	if (cmd != _IO(TDMA_IOC_TYPE, nr) || nr >= ARRAY_SIZE(tdma_ioctl_ops))
		return -ENOTTY;
	op = &tdma_ioctl_ops[array_index_nospec(nr, ARRAY_SIZE(tdma_ioctl_ops))];

	if (get_user(size, (u32 __user *)call.user))
		return -EFAULT;
	if (size < op->min_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(&call.arg, op->size, call.user, size);
	if (err)
		return err;
	if (call.arg.head.flags & ~op->flags)
		return -EOPNOTSUPP;

	call.reply_size = min(size, op->size);
	return op->handler(&call);
}
