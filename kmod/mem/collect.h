/* SPDX-License-Identifier: GPL-2.0-only */
/* Getting granules at certain addresses on a kernel that cannot be asked for them. */
#ifndef TDMA_COLLECT_H
#define TDMA_COLLECT_H

#include <linux/notifier.h>
#include <linux/xarray.h>

#include "mem/spec.h"

/**
 * struct tdma_collection - Granules that are held, so that the page allocator gives other ones.
 * @spec: the call that they are for, which may be interrupted
 * @node: their NUMA node
 * @held: has an entry for each, at its physical address in granules
 * @oom: is called before the OOM killer runs
 * @abandoned: that has happened, so nothing more is collected
 */
struct tdma_collection {
	const struct tdma_spec *spec;
	int node;
	struct xarray held;
	struct notifier_block oom;
	bool abandoned;
};

void tdma_collection_init(struct tdma_collection *collection, const struct tdma_spec *spec,
			  int node);
void tdma_collection_release(struct tdma_collection *collection);
int tdma_collect_run(const struct tdma_spec *spec, int node, unsigned long end, u32 growth,
		     unsigned long *first);
struct folio *tdma_collect_at(struct tdma_collection *collection, unsigned long granule);

#endif /* TDMA_COLLECT_H */
