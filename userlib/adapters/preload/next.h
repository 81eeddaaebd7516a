/* SPDX-License-Identifier: MIT */
/* The definitions that this library hides: the next allocator's, which is usually glibc's. */
#ifndef TDMA_PRELOAD_NEXT_H
#define TDMA_PRELOAD_NEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Marks a function that replaces the C library's. */
#define INTERPOSED __attribute__((visibility("default")))
/* Saves the fast paths a load from the GOT. */
#define INTERNAL __attribute__((visibility("hidden")))

struct next_calls {
	void *(*malloc)(size_t size);
	void (*free)(void *ptr);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *ptr, size_t size);
	void *(*memalign)(size_t align, size_t size);
	void *(*aligned_alloc)(size_t align, size_t size);
	int (*posix_memalign)(void **ptr, size_t align, size_t size);
	size_t (*malloc_usable_size)(void *ptr);
	int (*register_atfork)(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			       void *dso);
};

/* Only free may be called before next_resolve(). */
extern INTERNAL struct next_calls next;

/*
 * Fills in next, if that is still to do. Returns false to an allocation that dlsym() makes
 * meanwhile, as it does before glibc 2.34; dlsym() copes when that fails.
 */
bool next_resolve(void);

#endif /* TDMA_PRELOAD_NEXT_H */
