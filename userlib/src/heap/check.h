/* SPDX-License-Identifier: MIT */
#ifndef TDMA_HEAP_CHECK_H
#define TDMA_HEAP_CHECK_H

#include "heap/heap.h"

/* Checks the invariants of struct tdma_heap. Returns the first that is broken, or NULL. */
const char *tdma_heap_check(const struct tdma_heap *heap);

#endif /* TDMA_HEAP_CHECK_H */
