/* SPDX-License-Identifier: MIT */
/* One allocation: its arguments, the sizes that follow from them, and how to place it. */
#ifndef TDMA_CORE_REQUEST_H
#define TDMA_CORE_REQUEST_H

#include "core/buffer.h"

/* In place of a size class. */
#define TDMA_LARGE TDMA_CLASSES

struct tdma_request {
	size_t size;
	size_t align;
	unsigned int flags;	/* enum tdma_alloc_flags */

	/* Set by tdma_request_init(), and by nothing else. */
	size_t class;
	size_t span;		/* of the block or extent that it needs */
	size_t charge;		/* its allocated size, which counts against the limit */

	size_t dirty;		/* once placed: how many of its first bytes may not be zero */
};

int tdma_check_arguments(const struct tdma_allocator *a, size_t align, unsigned int flags);
/* Checks the arguments and works out the sizes. */
int tdma_request_init(struct tdma_request *request, const struct tdma_allocator *a, size_t size,
		      size_t align, unsigned int flags);

/* These need the lock, fill in @buffer and charge it. They return 0, a shortage or an error. */

/* Uses only what the arena already has. */
int tdma_place(struct tdma_allocator *a, struct tdma_request *request, struct tdma_buffer *buffer);
/* Grows the arena if need be. @flags are as for tdma_arena_grow(). */
int tdma_grow_and_place(struct tdma_allocator *a, struct tdma_request *request, unsigned int flags,
			struct tdma_buffer *buffer);

#endif /* TDMA_CORE_REQUEST_H */
