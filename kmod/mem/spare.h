/* SPDX-License-Identifier: GPL-2.0-only */
/* How much memory a NUMA node can do without. */
#ifndef TDMA_SPARE_H
#define TDMA_SPARE_H

#include <linux/gfp.h>

/* A costly order with __GFP_RETRY_MAYFAIL tries hard, but never wakes the OOM killer. */
#define TDMA_GRANULE_GFP	(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

unsigned long tdma_spare_granules(int node);
bool tdma_node_is_short(int node);

#endif /* TDMA_SPARE_H */
