// SPDX-License-Identifier: MIT
/*
 * The order of the fork handlers. Those registered first run closest to the fork, on both sides.
 *
 *   1. The next allocator's, since libtdma's handlers call it.
 *   2. libtdma's, which lock the allocator and give the child its copy of the buffers.
 *   3. All others, which may then allocate, and write to their buffers.
 *
 * Other libraries' constructors run before this one's, so it has to see their registrations.
 */
#include <errno.h>

#include <tdma/tdma.h>

#include "next.h"
#include "objects.h"

static bool libtdma_registered;

/* libtdma registers at its first call. Until then it has no default, so this changes nothing. */
__attribute__((constructor)) static void register_libtdma(void)
{
	int saved = errno;

	if (!libtdma_registered)
		tdma_set_default(NULL);
	errno = saved;
}

/* pthread_atfork() is a stub in each object, which calls this with an address in that object. */
INTERPOSED int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
				 void *dso)
{
	next_resolve();
	objects_locate();
	if (in_object(OBJECT_LIBTDMA, dso)) {
		libtdma_registered = true;
		/* An allocator registers at its first call too. */
		next.free(next.malloc(1));
	} else if (!in_object(OBJECT_NEXT_ALLOCATOR, dso)) {
		register_libtdma();
	}
	return next.register_atfork(prepare, parent, child, dso);
}
