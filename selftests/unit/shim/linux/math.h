/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TDMA_SHIM_MATH_H
#define TDMA_SHIM_MATH_H

#include <linux/bitops.h>

static inline u64 round_up(u64 n, u64 power_of_two)
{
	return (n + power_of_two - 1) & -power_of_two;
}

#endif
