// SPDX-License-Identifier: GPL-2.0-only
/*
 * The device's ioctls: this file checks what userspace sends, and turns bytes into
 * granules. An offset into a client's window, divided by the granule size, is a slot.
 */
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "abi/anon.h"
#include "abi/call.h"
#include "abi/cgroup_path.h"
#include "abi/dmabuf.h"
#include "abi/ioctl.h"
#include "core/alloc.h"
#include "core/client.h"
#include "core/granule.h"

static int tdma_read_run(const struct tdma_pool *pool, u64 offset, u64 length, struct tdma_run *run)
{
	int err = tdma_check_granules(offset, length);

	if (err)
		return err;
	if (offset + length > tdma_pool_window_size(pool))
		return -EINVAL;
	run->first = array_index_nospec(offset >> TDMA_GRANULE_SHIFT, pool->nr_slots);
	run->count = length >> TDMA_GRANULE_SHIFT;
	return 0;
}

static int tdma_ioctl_info(struct tdma_call *call)
{
	struct tdma_user *user = call->holder->account->user;
	struct tdma_ioc_info *info = &call->arg.info;
	struct tdma_pool *pool = call->holder->pool;
	u64 max_align = tdma_buddy_max_align(&pool->buddy);

	info->out_length = tdma_pool_window_size(pool);
	info->out_max_align = tdma_bytes(max_align);
	info->out_align_offset = tdma_bytes(tdma_buddy_align_up(&pool->buddy, 0, max_align));
	info->out_idle_length = tdma_client_idle_bitmap_size(pool);
	info->out_pool = pool->id;
	info->out_node = pool->region.node;
	info->out_layout = pool->region.layout;
	info->out_reserved = 0;

	mutex_lock(&pool->lock);
	info->out_free = tdma_bytes(tdma_pool_available(pool));
	info->out_capacity = tdma_bytes(tdma_pool_limit(pool));
	info->out_largest_free = tdma_bytes(tdma_buddy_longest(&pool->buddy));
	info->out_quota = tdma_user_quota(user);
	info->out_charged = tdma_bytes(user->charged);
	mutex_unlock(&pool->lock);
	return tdma_reply(call);
}

static struct tdma_request tdma_new_request(u64 count, u32 flags, u32 timeout_ms)
{
	return (struct tdma_request){
		.count = count,
		.align = 1,
		.fixed = flags & TDMA_IOC_ALLOC_AT,
		.free_only = flags & TDMA_IOC_ALLOC_TRY,
		.quiet = flags & (TDMA_IOC_ALLOC_TRY | TDMA_IOC_ALLOC_QUIET),
		.timeout_ms = timeout_ms == TDMA_WAIT_FOREVER ? S64_MAX : timeout_ms,
	};
}

static int tdma_read_request(const struct tdma_pool *pool, const struct tdma_ioc_alloc *alloc,
			     struct tdma_request *request)
{
	struct tdma_run run;
	int err;

	*request = tdma_new_request(alloc->length >> TDMA_GRANULE_SHIFT, alloc->flags,
				    alloc->timeout_ms);
	request->align = max(alloc->align >> TDMA_GRANULE_SHIFT, 1ULL);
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
	u64 start = round_down(call->arg.phys.offset, TDMA_GRANULE_SIZE);
	struct tdma_pool *pool = call->holder->pool;
	struct tdma_run run;
	int err = tdma_check_phys(pool);
	bool owned;

	if (err)
		return err;
	if (tdma_read_run(pool, start, TDMA_GRANULE_SIZE, &run))
		return -EINVAL;

	mutex_lock(&pool->lock);
	owned = tdma_run_owned(call->holder, run);
	mutex_unlock(&pool->lock);
	return owned ? tdma_reply_phys(call, run.first) : -ENOENT;
}

static int tdma_ioctl_export(struct tdma_call *call)
{
	const struct tdma_ioc_export *export = &call->arg.export;
	struct tdma_run run;
	int err = tdma_read_run(call->holder->pool, export->offset, export->length, &run);

	return err ?: tdma_dmabuf_export(call->holder, run,
					 export->flags & TDMA_IOC_EXPORT_READ_ONLY);
}

static int tdma_ioctl_create_file(struct tdma_call *call)
{
	const struct tdma_ioc_create_file *create = &call->arg.create_file;
	struct tdma_request request = tdma_new_request(tdma_granules_for(create->length),
						       create->flags, create->timeout_ms);

	if (!(call->file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (create->pad)
		return -EOPNOTSUPP;
	if (!create->length || create->length > MAX_LFS_FILESIZE)
		return -EINVAL;
	return tdma_anon_create(call->holder, create->length, &request);
}

static int tdma_copy_cgroup_path(struct kernfs_node *cgroup, char __user *to)
{
	char *path = kzalloc(TDMA_CGROUP_PATH_SIZE, GFP_KERNEL);
	int err;

	if (!path)
		return -ENOMEM;
	tdma_cgroup_path(cgroup, false, path);
	err = copy_to_user(to, path, strlen(path) + 1) ? -EFAULT : 0;
	kfree(path);
	return err;
}

static int tdma_ioctl_quota(struct tdma_call *call)
{
	struct tdma_ioc_quota *arg = &call->arg.quota;
	struct tdma_holder *holder = call->holder;
	struct tdma_quota quota;
	int err = 0;

	mutex_lock(&holder->pool->lock);
	tdma_account_read_quota(holder->account, tdma_granules_for(arg->length), 0, &quota);
	arg->out_smallest = tdma_account_smallest_quota(holder->account);
	mutex_unlock(&holder->pool->lock);

	arg->out_quota = quota.bytes;
	arg->out_charged = quota.charged_bytes;
	arg->out_cgroup_id = quota.cgroup ? quota.cgroup->id : 0;
	if (arg->path)
		err = tdma_copy_cgroup_path(quota.cgroup, u64_to_user_ptr(arg->path));
	kernfs_put(quota.cgroup);
	return err ?: tdma_reply(call);
}

static const struct tdma_ioctl_op tdma_ioctl_ops[] = {
	[TDMA_NR_INFO] = TDMA_IOCTL(info, out_node, 0),
	[TDMA_NR_ALLOC] = TDMA_IOCTL(alloc, out_offset,
				     TDMA_IOC_ALLOC_AT | TDMA_IOC_ALLOC_TRY | TDMA_IOC_ALLOC_QUIET),
	[TDMA_NR_FREE] = TDMA_IOCTL(free, length, 0),
	[TDMA_NR_PHYS] = TDMA_IOCTL(phys, out_phys, 0),
	[TDMA_NR_EXPORT] = TDMA_IOCTL(export, length, TDMA_IOC_EXPORT_READ_ONLY),
	[TDMA_NR_CREATE_FILE] = TDMA_IOCTL(create_file, pad,
					   TDMA_IOC_ALLOC_TRY | TDMA_IOC_ALLOC_QUIET),
	[TDMA_NR_QUOTA] = TDMA_IOCTL(quota, out_smallest, 0),
};

long tdma_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct tdma_client *client = file->private_data;

	return tdma_dispatch(tdma_ioctl_ops, ARRAY_SIZE(tdma_ioctl_ops), &client->holder, file,
			     cmd, arg);
}
