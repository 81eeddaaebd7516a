// SPDX-License-Identifier: MIT
#include <string.h>

#include "arena/poison.h"
#include "base/sanitizer.h"

/* Not 0 or -1, which stray writes often store. Used as a pointer, it faults. */
#define POISON 0xdb

void tdma_poison(uintptr_t start, size_t size)
{
	tdma_mark_accessible(start, size);
	memset((void *)start, POISON, size);
	tdma_mark_inaccessible(start, size);
}

const void *tdma_find_unpoisoned(uintptr_t start, size_t size)
{
	const unsigned char *bytes = (const unsigned char *)start, *found = NULL;

	tdma_mark_accessible(start, size);
	if (size && (*bytes != POISON || memcmp(bytes, bytes + 1, size - 1) != 0))
		for (found = bytes; found < bytes + size - 1 && *found == POISON; found++)
			continue;
	tdma_mark_inaccessible(start, size);
	return found;
}
