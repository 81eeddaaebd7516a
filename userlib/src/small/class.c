// SPDX-License-Identifier: MIT
#include "small/class.h"

uint8_t tdma_class_by_units[TDMA_SMALL_MAX / TDMA_DEFAULT_ALIGN + 1];
uint32_t tdma_class_sizes[TDMA_CLASSES];

void tdma_classes_init(void)
{
	size_t size = TDMA_DEFAULT_ALIGN, units = 0;

	for (size_t class = 0; class < TDMA_CLASSES; class++) {
		tdma_class_sizes[class] = size;
		while (units <= size / TDMA_DEFAULT_ALIGN)
			tdma_class_by_units[units++] = class;
		size += max_size(TDMA_DEFAULT_ALIGN, (size_t)1 << (highest_bit(size) - 2));
	}
}
