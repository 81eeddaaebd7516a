// SPDX-License-Identifier: MIT
/* This needs no lock: pthread_create() allocates, so it is done before there is a second thread. */
#include <dlfcn.h>

#include "next.h"

static void resolve_and_free(void *ptr)
{
	if (ptr && next_resolve())
		next.free(ptr);
}

struct next_calls next = { .free = resolve_and_free };

bool next_resolve(void)
{
	static volatile bool started;

	if (started)
		return next.malloc;
	started = true;
	next = (struct next_calls){
		.malloc = dlsym(RTLD_NEXT, "malloc"),
		.free = dlsym(RTLD_NEXT, "free"),
		.calloc = dlsym(RTLD_NEXT, "calloc"),
		.realloc = dlsym(RTLD_NEXT, "realloc"),
		.memalign = dlsym(RTLD_NEXT, "memalign"),
		.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc"),
		.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign"),
		.malloc_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size"),
		.register_atfork = dlsym(RTLD_NEXT, "__register_atfork"),
	};
	return true;
}
