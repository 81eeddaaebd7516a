/* SPDX-License-Identifier: MIT */
/* tdmactl check: a pool's device node and its permissions. */
#ifndef TDMACTL_CHECK_DEVICE_H
#define TDMACTL_CHECK_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

void check_device(uint64_t pool);

/* Whether this is a container, or anything with a /dev of its own, that has the pool's node. */
bool is_passed_in(uint64_t pool);

#endif /* TDMACTL_CHECK_DEVICE_H */
