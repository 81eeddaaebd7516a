/* SPDX-License-Identifier: MIT */
/* tdmactl check: a pool's device node and its permissions. */
#ifndef TDMACTL_CHECK_DEVICE_H
#define TDMACTL_CHECK_DEVICE_H

#include <stdint.h>

void check_device(uint64_t pool);

#endif /* TDMACTL_CHECK_DEVICE_H */
