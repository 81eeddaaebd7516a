// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backend/holder.h"
#include "base/cancel.h"

int tdma_holder_ioctl(const struct tdma_holder *holder, unsigned long command, void *arg)
{
	int ret = ioctl(holder->fd, command, arg);

	return ret < 0 ? -errno : ret;
}

int tdma_holder_phys(struct tdma_holder *holder, size_t offset, uint64_t *phys)
{
	struct tdma_ioc_phys arg = { .size = sizeof(arg), .offset = offset };

	if (!holder->knows_phys) {
		int err = tdma_holder_ioctl(holder, TDMA_IOC_PHYS, &arg);

		if (err)
			return err;
		holder->phys = arg.out_phys - offset;
		holder->knows_phys = true;
	}
	*phys = holder->phys + offset;
	return 0;
}

int tdma_holder_export(const struct tdma_holder *holder, size_t offset, size_t length,
		       bool read_only)
{
	struct tdma_ioc_export arg = {
		.size = sizeof(arg),
		.flags = read_only ? TDMA_IOC_EXPORT_READ_ONLY : 0,
		.offset = offset,
		.length = length,
	};

	return tdma_holder_ioctl(holder, TDMA_IOC_EXPORT, &arg);
}

void tdma_holder_close(struct tdma_holder *holder)
{
	TDMA_DEFER_CANCEL;

	if (holder->fd >= 0)
		close(holder->fd);
	holder->fd = -1;
}
