/* SPDX-License-Identifier: MIT */
/* Which shared object an address is in, for the few whose calls need special treatment. */
#ifndef TDMA_PRELOAD_OBJECTS_H
#define TDMA_PRELOAD_OBJECTS_H

#include <stdbool.h>

enum object {
	OBJECT_LIBTDMA,
	OBJECT_LIBC,
	OBJECT_LOADER,
	OBJECT_NEXT_ALLOCATOR,
	NR_OBJECTS,
};

/* Call it after next_resolve(), and before in_object(). Only the first call does anything. */
void objects_locate(void);
bool in_object(enum object object, const void *address);

#endif /* TDMA_PRELOAD_OBJECTS_H */
