/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TDMA_SHIM_MINMAX_H
#define TDMA_SHIM_MINMAX_H

#include <linux/bitops.h>

static inline u64 max(u64 a, u64 b)
{
	return a > b ? a : b;
}

#define max_t(type, a, b) max((type)(a), (type)(b))

#endif
