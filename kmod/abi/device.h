/* SPDX-License-Identifier: GPL-2.0-only */
/* The character devices, /dev/tdmaN. */
#ifndef TDMA_DEVICE_H
#define TDMA_DEVICE_H

#include "core/pool.h"

int tdma_devices_register(void);
void tdma_devices_unregister(void);

int tdma_device_add(struct tdma_pool *pool);
void tdma_device_announce(const struct tdma_pool *pool);
void tdma_device_remove(const struct tdma_pool *pool);

#endif /* TDMA_DEVICE_H */
