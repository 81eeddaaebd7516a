/* SPDX-License-Identifier: GPL-2.0-only */
/* The character devices, /dev/tdmaN. */
#ifndef TDMA_DEVICE_H
#define TDMA_DEVICE_H

int tdma_devices_register(void);
void tdma_devices_unregister(void);

#endif /* TDMA_DEVICE_H */
