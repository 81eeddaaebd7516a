/* SPDX-License-Identifier: MIT */
/*
 * A descriptor of one of the module's holders: a client of a pool, or a file. Both answer the same
 * ioctls, with offsets of their own. The functions return a negative errno, and set no message.
 */
#ifndef TDMA_BACKEND_HOLDER_H
#define TDMA_BACKEND_HOLDER_H

#include "base/util.h"

struct tdma_holder {
	int fd;			/* or -1 */
	bool knows_phys;
	uint64_t phys;		/* of offset 0 */
};

int tdma_holder_ioctl(const struct tdma_holder *holder, unsigned long command, void *arg);
int tdma_holder_phys(struct tdma_holder *holder, size_t offset, uint64_t *phys);
/* Returns a dma-buf's descriptor. */
int tdma_holder_export(const struct tdma_holder *holder, size_t offset, size_t length,
		       bool read_only);
void tdma_holder_close(struct tdma_holder *holder);

#endif /* TDMA_BACKEND_HOLDER_H */
