/* SPDX-License-Identifier: MIT */
/*
 * Fatal errors.
 *
 * Code that cannot go on calls fail() or usage_error(), which print one line and
 * exit. Only where the caller chooses the message, or can carry on, does a
 * function return an error: then it returns 0 or a negative errno.
 */
#ifndef TDMACTL_ERROR_H
#define TDMACTL_ERROR_H

#include <stdlib.h>

#define EXIT_USAGE	2

_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define fail(...)		die(EXIT_FAILURE, __VA_ARGS__)
#define usage_error(...)	die(EXIT_USAGE, __VA_ARGS__)

/* Returns @memory, unless it is NULL. */
void *alloc_or_fail(void *memory);

#endif /* TDMACTL_ERROR_H */
