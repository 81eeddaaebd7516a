/* SPDX-License-Identifier: GPL-2.0-only */
/* A malloc() that fails on demand. The program must be linked with --wrap for these three. */
#ifndef SELFTESTS_FAILING_MALLOC_H
#define SELFTESTS_FAILING_MALLOC_H

#include <stddef.h>

/* The call that counts this down to zero fails. */
static long mallocs_left;

void *__real_malloc(size_t size);
void *__real_aligned_alloc(size_t align, size_t size);
void *__real_calloc(size_t count, size_t size);

void *__wrap_malloc(size_t size)
{
	return --mallocs_left ? __real_malloc(size) : NULL;
}

void *__wrap_aligned_alloc(size_t align, size_t size)
{
	return --mallocs_left ? __real_aligned_alloc(align, size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
	return --mallocs_left ? __real_calloc(count, size) : NULL;
}

#endif /* SELFTESTS_FAILING_MALLOC_H */
