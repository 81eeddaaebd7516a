/* SPDX-License-Identifier: MIT */
/*
 * The api layer has the functions of <tdma/tdma.h>, a file for each group, and the fork handlers.
 * It checks arguments, takes the allocator's lock and calls the core. A handle is a pointer to an
 * allocator that its user has to close; the default allocator has one for each tdma_default().
 *
 * alloc.c and free.c also hold the fast paths, which go straight to a thread cache or the arena.
 */
#ifndef TDMA_API_OPEN_H
#define TDMA_API_OPEN_H

#include "backend/backend.h"

/*
 * tdma_open() over a backend that the caller made, for tests and benchmarks. It owns @backend, even
 * if it fails. The memory is touched only to zero or move a buffer, and in debug mode, so the
 * window may be PROT_NONE.
 */
struct tdma_allocator *tdma_open_backend(const struct tdma_options *opts,
					 struct tdma_backend_handle *backend);

#endif /* TDMA_API_OPEN_H */
