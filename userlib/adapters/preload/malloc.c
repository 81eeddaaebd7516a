// SPDX-License-Identifier: MIT
/*
 * libtdma-preload.so replaces the malloc family, to put any program's large buffers in a pool.
 *
 * The next allocator is the one that the program would have used. It gets the small requests, the
 * invalid ones, and those that spill: that belong in the pool, but which the pool refuses. So it
 * also decides how each call fails. policy.c says what belongs in the pool, pool.c allocates it,
 * and fork.c has it copied for a child in time.
 *
 * The fast paths only compare and jump. The rest is out of line, so that they need no stack frame.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy.h"
#include "pool.h"

#define CALLER		__builtin_return_address(0)
#define OUT_OF_LINE	__attribute__((noinline))

static void *no_memory(void)
{
	errno = ENOMEM;
	return NULL;
}

static void *try_pool(size_t size, size_t align, unsigned int flags, const void *caller)
{
	bool valid = align && !(align & (align - 1));

	return valid && belongs_in_pool(size, caller) ? pool_alloc(size, align, flags) : NULL;
}

static OUT_OF_LINE void *malloc_large(size_t size, const void *caller)
{
	if (!policy_init())
		return no_memory();
	return try_pool(size, TDMA_DEFAULT_ALIGN, 0, caller) ?: pool_note_spill(next.malloc(size));
}

INTERPOSED void *malloc(size_t size)
{
	return is_small(size) ? next.malloc(size) : malloc_large(size, CALLER);
}

static OUT_OF_LINE void free_in_bounds(void *ptr)
{
	if (!pool_free(ptr))
		next.free(ptr);
}

INTERPOSED void free(void *ptr)
{
	if (may_be_in_pool(ptr))
		free_in_bounds(ptr);
	else
		next.free(ptr);
}

static OUT_OF_LINE void *calloc_large(size_t size, const void *caller)
{
	if (!policy_init())
		return no_memory();
	return try_pool(size, TDMA_DEFAULT_ALIGN, TDMA_ALLOC_ZERO, caller) ?:
	       pool_note_spill(next.calloc(1, size));
}

INTERPOSED void *calloc(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return no_memory();
	return is_small(bytes) ? next.calloc(count, size) : calloc_large(bytes, CALLER);
}

static void *realloc_from_pool(void *old, size_t old_size, size_t size, const void *caller)
{
	void *ptr = belongs_in_pool(size, caller) ? pool_realloc(old, size) : NULL;

	if (ptr)
		return ptr;
	/* As in glibc, a size of 0 only frees. */
	if (size) {
		ptr = pool_note_spill(next.malloc(size));
		if (!ptr)
			return NULL;
		memcpy(ptr, old, size < old_size ? size : old_size);
	}
	pool_free(old);
	return ptr;
}

static void *realloc_from_next(void *old, size_t size, const void *caller)
{
	void *ptr = try_pool(size, TDMA_DEFAULT_ALIGN, 0, caller);

	if (!ptr)
		return pool_note_spill(next.realloc(old, size));
	if (old) {
		size_t old_size = next.malloc_usable_size(old);

		memcpy(ptr, old, size < old_size ? size : old_size);
		next.free(old);
	}
	return ptr;
}

static OUT_OF_LINE void *realloc_large(void *old, size_t size, const void *caller)
{
	size_t old_size = pool_usable_size(old);

	if (old_size)
		return realloc_from_pool(old, old_size, size, caller);
	return policy_init() ? realloc_from_next(old, size, caller) : no_memory();
}

INTERPOSED void *realloc(void *ptr, size_t size)
{
	if (is_small(size) && !may_be_in_pool(ptr))
		return next.realloc(ptr, size);
	return realloc_large(ptr, size, CALLER);
}

INTERPOSED size_t malloc_usable_size(void *ptr)
{
	return pool_usable_size(ptr) ?: next_resolve() ? next.malloc_usable_size(ptr) : 0;
}

static OUT_OF_LINE int posix_memalign_large(void **out, size_t align, size_t size,
					    const void *caller)
{
	void *ptr;
	int err;

	if (!policy_init())
		return ENOMEM;
	ptr = align >= sizeof(void *) ? try_pool(size, align, 0, caller) : NULL;
	if (ptr) {
		*out = ptr;
		return 0;
	}
	err = next.posix_memalign(out, align, size);
	pool_note_spill(err ? NULL : *out);
	return err;
}

INTERPOSED int posix_memalign(void **ptr, size_t align, size_t size)
{
	if (is_small(size))
		return next.posix_memalign(ptr, align, size);
	return posix_memalign_large(ptr, align, size, CALLER);
}

static OUT_OF_LINE void *aligned_alloc_large(size_t align, size_t size, const void *caller)
{
	if (!policy_init())
		return no_memory();
	return try_pool(size, align, 0, caller) ?: pool_note_spill(next.aligned_alloc(align, size));
}

INTERPOSED void *aligned_alloc(size_t align, size_t size)
{
	return is_small(size) ? next.aligned_alloc(align, size) :
				aligned_alloc_large(align, size, CALLER);
}

static OUT_OF_LINE void *memalign_large(size_t align, size_t size, const void *caller)
{
	if (!policy_init())
		return no_memory();
	return try_pool(size, align, 0, caller) ?: pool_note_spill(next.memalign(align, size));
}

INTERPOSED void *memalign(size_t align, size_t size)
{
	return is_small(size) ? next.memalign(align, size) : memalign_large(align, size, CALLER);
}
