/* SPDX-License-Identifier: GPL-2.0-only */
/* The headers in this folder stand in for the kernel's, so that the buddy builds natively. */
#ifndef TDMA_SHIM_BITOPS_H
#define TDMA_SHIM_BITOPS_H

#include <stdbool.h>
#include <linux/types.h>

#define u32 __u32
#define u64 __u64

#endif
