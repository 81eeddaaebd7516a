/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TDMA_SHIM_LOG2_H
#define TDMA_SHIM_LOG2_H

#include <linux/bitops.h>

static inline int ilog2(u64 n)
{
	return 63 - __builtin_clzll(n);
}

static inline bool is_power_of_2(u64 n)
{
	return __builtin_popcountll(n) == 1;
}

static inline u64 roundup_pow_of_two(u64 n)
{
	return n == 1 ? 1 : 2ULL << ilog2(n - 1);
}

#endif
