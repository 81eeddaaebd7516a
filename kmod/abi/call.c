// SPDX-License-Identifier: GPL-2.0-only
/* Dispatching an ioctl: a handler works on a checked copy of its struct. */
#include <linux/capability.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "abi/call.h"

/* Part of the interface, so it does not follow the page size. */
#define TDMA_LONGEST_STRUCT	4096

long tdma_dispatch(const struct tdma_ioctl_op *ops, unsigned int nr_ops, struct tdma_holder *holder,
		   struct file *file, unsigned int cmd, unsigned long arg)
{
	struct tdma_call call = { .file = file, .holder = holder, .user = (void __user *)arg };
	const struct tdma_ioctl_op *op;
	unsigned int nr = _IOC_NR(cmd);
	u32 size;
	int err;

	if (cmd != _IO(TDMA_IOC_TYPE, nr) || nr >= nr_ops)
		return -ENOTTY;
	op = &ops[array_index_nospec(nr, nr_ops)];
	if (!op->handler)
		return -ENOTTY;

	if (get_user(size, (u32 __user *)call.user))
		return -EFAULT;
	if (size < op->min_size)
		return -EINVAL;
	if (size > TDMA_LONGEST_STRUCT)
		return -E2BIG;
	err = copy_struct_from_user(&call.arg, op->size, call.user, size);
	if (err)
		return err;
	if (call.arg.head.flags & ~op->flags)
		return -EOPNOTSUPP;

	call.reply_size = min(size, op->size);
	return op->handler(&call);
}

int tdma_reply(struct tdma_call *call)
{
	return copy_to_user(call->user, &call->arg, call->reply_size) ? -EFAULT : 0;
}

/* Answer TDMA_IOC_PHYS, whose offset lies in @slot of a contiguous pool. */
int tdma_reply_phys(struct tdma_call *call, u32 slot)
{
	struct tdma_ioc_phys *phys = &call->arg.phys;

	phys->out_phys = tdma_bytes(tdma_region_base_granule(&call->holder->pool->region) + slot) +
			 phys->offset % TDMA_GRANULE_SIZE;
	return tdma_reply(call);
}

/* Whether the caller can have the pool's physical addresses. */
int tdma_check_phys(const struct tdma_pool *pool)
{
	if (tdma_pool_scattered(pool))
		return -EOPNOTSUPP;
	return READ_ONCE(pool->unprivileged_phys) || capable(CAP_SYS_RAWIO) ? 0 : -EPERM;
}

/* A range must be one or more whole granules. */
int tdma_check_granules(u64 offset, u64 length)
{
	u64 end;

	if (check_add_overflow(offset, length, &end))
		return -EOVERFLOW;
	return length && IS_ALIGNED(offset | length, TDMA_GRANULE_SIZE) ? 0 : -EINVAL;
}
