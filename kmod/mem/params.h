/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's parameters. */
#ifndef TDMA_PARAMS_H
#define TDMA_PARAMS_H

#include <linux/printk.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define TDMA_MAX_POOLS		32
#define TDMA_MAX_POOL_SIZE	(2048ULL * SZ_1G)

/**
 * struct tdma_spec - The pool that the administrator asked for.
 * @id: its position in the parameters' lists, and the N of /dev/tdmaN
 * @node: its NUMA node, or NUMA_NO_NODE for any
 * @size: its bytes, in whole granules
 * @base: the physical address of a range set aside at boot, or 0
 * @below: the physical address at or below which it must end
 */
struct tdma_spec {
	unsigned int id;
	int node;
	u64 size;
	u64 base;
	u64 below;
};

/* Log the one line that says why the load fails, and evaluate to @err. */
#define tdma_refuse(spec, err, fmt, ...) \
	(pr_err("pool %u: " fmt "\n", (spec)->id, ##__VA_ARGS__), (err))

int tdma_params_count_pools(void);
int tdma_params_read(unsigned int id, struct tdma_spec *spec);

#endif /* TDMA_PARAMS_H */
