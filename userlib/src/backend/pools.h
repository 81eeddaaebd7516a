/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BACKEND_POOLS_H
#define TDMA_BACKEND_POOLS_H

#include <stdbool.h>

#include <tdma/tdma.h>

/* @index counts the pools that exist. Returns -ENOENT beyond the last. It sets no message. */
int tdma_describe_pool(unsigned int index, struct tdma_pool_info *info);

/*
 * Sets @path, of @len bytes, to the device of the pool at the least NUMA distance from @near, which
 * is as in struct tdma_options. Ties go to the lowest pool. A PCI device that has no node counts as
 * being on the calling thread's. Scattered pools count only if @scattered.
 */
int tdma_nearest_pool(const char *near, bool scattered, char *path, size_t len);

#endif /* TDMA_BACKEND_POOLS_H */
