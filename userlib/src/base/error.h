/* SPDX-License-Identifier: MIT */
/*
 * The library's error convention. A function that can fail returns an int:
 *
 *   0         success
 *   -errno    a fatal error
 *   positive  an enum tdma_shortage: a retryable lack of memory (see arena/arena.h)
 *
 * The function that knows the cause of a fatal error sets the thread's message, by returning
 * tdma_fail(). The heap, the page map and a backend's operations set none, and leave that to the
 * arena. A shortage gets its message only when the slow path gives up. A search returns NULL for
 * "none", and a bool answers a question; neither is an error.
 */
#ifndef TDMA_BASE_ERROR_H
#define TDMA_BASE_ERROR_H

#include <errno.h>

#include "base/text.h"

/* Sets errno to @err (positive) and this thread's tdma_last_error(). Returns -@err. */
int tdma_fail(int err, const char *fmt, ...) __attribute__((cold, format(printf, 2, 3)));
/* The same, for when malloc() fails. */
int tdma_fail_bookkeeping(void);
/* The same, with EINVAL, for a bad argument. @what is as in "the allocator". */
int tdma_fail_null(const char *what);
int tdma_fail_not_a_buffer(const void *ptr);
int tdma_fail_outside_buffers(const void *ptr);

/* For a public call that returns a pointer. Cleaning up after @err may have changed errno. */
static inline void *tdma_null_with_errno(int err)
{
	errno = -err;
	return NULL;
}

#endif /* TDMA_BASE_ERROR_H */
