/* SPDX-License-Identifier: MIT */
/* tdmactl check: a pool's device node and its permissions. */
#ifndef TDMACTL_CHECK_DEVICE_H
#define TDMACTL_CHECK_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

/* Whether this is a container, or anything else with a /dev of its own. */
bool has_own_dev(void);

/* Whether such a /dev has the pool's node, under any pool's name. */
bool is_passed_in(uint64_t pool);

void check_device(uint64_t pool, bool own_dev);

#endif /* TDMACTL_CHECK_DEVICE_H */
