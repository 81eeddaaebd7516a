/* SPDX-License-Identifier: MIT */
/* tdmactl check: the host's settings that affect mapping and pinning. */
#ifndef TDMACTL_CHECK_HOST_H
#define TDMACTL_CHECK_HOST_H

#include <stdint.h>

void check_huge_mappings(void);
void check_memlock(uint64_t largest_pool);
void check_iommu(void);

#endif /* TDMACTL_CHECK_HOST_H */
