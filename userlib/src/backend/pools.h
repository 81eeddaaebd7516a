/* SPDX-License-Identifier: MIT */
#ifndef TDMA_POOLS_H
#define TDMA_POOLS_H

#include <stddef.h>

/**
 * tdma_nearest_pool() - Find the pool at the least NUMA distance; of equals, the first.
 * @near: as tdma_options.near. A PCI device that has no node is as near to one
 *	pool as to another, so the calling thread decides.
 * @path: set to the pool's device
 * @len: the size of @path
 *
 * Return: 0, or with the last error set: -EINVAL if @near is malformed, -ENODEV
 * if there is no such PCI device, or -ENOENT if there is no pool.
 */
int tdma_nearest_pool(const char *near, char *path, size_t len);

#endif /* TDMA_POOLS_H */
