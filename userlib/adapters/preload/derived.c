// SPDX-License-Identifier: MIT
/*
 * The calls that are defined in terms of others. The next allocator's own would bypass the pool, or
 * be given a buffer of it. These go through the dynamic linker, as glibc's do, so that they also
 * reach an allocator that is part of the executable.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "next.h"

INTERPOSED void *reallocarray(void *ptr, size_t count, size_t size)
{
	size_t bytes;

	if (!__builtin_mul_overflow(count, size, &bytes))
		return realloc(ptr, bytes);
	errno = ENOMEM;
	return NULL;
}

INTERPOSED void *valloc(size_t size)
{
	return memalign(getpagesize(), size);
}

INTERPOSED void *pvalloc(size_t size)
{
	size_t page = getpagesize(), padded;

	if (!__builtin_add_overflow(size, page - 1, &padded))
		return memalign(page, padded & -page);
	errno = ENOMEM;
	return NULL;
}

INTERPOSED void free_sized(void *ptr, size_t size)
{
	free(ptr);
}

INTERPOSED void free_aligned_sized(void *ptr, size_t align, size_t size)
{
	free(ptr);
}
