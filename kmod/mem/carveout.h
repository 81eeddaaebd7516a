/* SPDX-License-Identifier: GPL-2.0-only */
/* Creating a region from a range that memmap= set aside at boot. */
#ifndef TDMA_CARVEOUT_H
#define TDMA_CARVEOUT_H

#include <linux/errno.h>

#include "mem/region.h"
#include "mem/spec.h"

#if defined(CONFIG_X86) && defined(CONFIG_ZONE_DEVICE)
int tdma_carveout_map(struct tdma_region *region, const struct tdma_spec *spec);
void tdma_carveout_unmap(struct tdma_region *region);
#else
static inline int tdma_carveout_map(struct tdma_region *region, const struct tdma_spec *spec)
{
	return tdma_refuse(spec, -EOPNOTSUPP,
			   "base= needs an x86 kernel with CONFIG_ZONE_DEVICE; leave it out");
}

static inline void tdma_carveout_unmap(struct tdma_region *region)
{
}
#endif

#endif /* TDMA_CARVEOUT_H */
