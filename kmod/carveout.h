/* SPDX-License-Identifier: GPL-2.0-only */
/* Making a region of a range that memmap= set aside at boot. */
#ifndef TDMA_CARVEOUT_H
#define TDMA_CARVEOUT_H

struct tdma_region;
struct tdma_spec;

int tdma_carveout_map(struct tdma_region *region, const struct tdma_spec *spec);
void tdma_carveout_unmap(struct tdma_region *region);

#endif /* TDMA_CARVEOUT_H */
