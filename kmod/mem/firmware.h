/* SPDX-License-Identifier: GPL-2.0-only */
/* The memory map that firmware gave the kernel, before memmap= changed it. */
#ifndef TDMA_FIRMWARE_H
#define TDMA_FIRMWARE_H

#include <linux/types.h>

int tdma_firmware_check_ram(u64 first, u64 last);

#endif /* TDMA_FIRMWARE_H */
