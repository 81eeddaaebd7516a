/* SPDX-License-Identifier: MIT */
/*
 * Assertions, which a build with -DTDMA_ASSERTIONS checks. Any other build still compiles them, so
 * that they cannot go stale, and then drops them.
 */
#ifndef TDMA_BASE_ASSERT_H
#define TDMA_BASE_ASSERT_H

#include "base/util.h"

#ifdef TDMA_ASSERTIONS
#define TDMA_ASSERTING true
#else
#define TDMA_ASSERTING false
#endif

_Noreturn void tdma_assertion_failed(const char *condition, const char *file, int line);

#define tdma_assert(condition) \
	(TDMA_ASSERTING && !(condition) ? tdma_assertion_failed(#condition, __FILE__, __LINE__) : \
					  (void)0)

#endif /* TDMA_BASE_ASSERT_H */
