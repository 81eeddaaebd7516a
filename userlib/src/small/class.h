/* SPDX-License-Identifier: MIT */
/* Size classes: steps of 64 bytes up to 512, and then four for each power of two. */
#ifndef TDMA_SMALL_CLASS_H
#define TDMA_SMALL_CLASS_H

#include <tdma/tdma.h>

#include "base/util.h"

#define TDMA_SMALL_MAX	((size_t)32 << 10)
#define TDMA_CLASSES	32

extern __internal uint8_t tdma_class_by_units[TDMA_SMALL_MAX / TDMA_DEFAULT_ALIGN + 1];
extern __internal uint32_t tdma_class_sizes[TDMA_CLASSES];

void tdma_classes_init(void);

/* Any power of two that divides @size also divides the size of its class. */
static inline size_t tdma_class_of(size_t size)
{
	return tdma_class_by_units[(size + TDMA_DEFAULT_ALIGN - 1) / TDMA_DEFAULT_ALIGN];
}

#endif /* TDMA_SMALL_CLASS_H */
