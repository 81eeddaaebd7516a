/* SPDX-License-Identifier: GPL-2.0-only */
/* What the ioctls of a device and those of a file have in common. */
#ifndef TDMA_CALL_H
#define TDMA_CALL_H

#include "core/holder.h"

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
		struct tdma_ioc_create_file create_file;
		struct tdma_ioc_file_info file_info;
		struct tdma_ioc_quota quota;
	} arg;
};

/* One row of a table that is indexed by the ioctl's number, and may have gaps. */
struct tdma_ioctl_op {
	int (*handler)(struct tdma_call *call);
	u32 size;
	u32 min_size;
	u32 flags;
};

/* @last is the last field in the oldest version of the struct, and so sets its minimum size. */
#define TDMA_IOCTL(name, last, known_flags) {					\
	.handler = tdma_ioctl_##name,						\
	.size = sizeof(struct tdma_ioc_##name),					\
	.min_size = offsetofend(struct tdma_ioc_##name, last),			\
	.flags = (known_flags),							\
}

long tdma_dispatch(const struct tdma_ioctl_op *ops, unsigned int nr_ops, struct tdma_holder *holder,
		   struct file *file, unsigned int cmd, unsigned long arg);
int tdma_reply(struct tdma_call *call);
int tdma_reply_phys(struct tdma_call *call, u32 slot);
int tdma_check_phys(const struct tdma_pool *pool);
int tdma_check_granules(u64 offset, u64 length);

#endif /* TDMA_CALL_H */
