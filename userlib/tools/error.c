// SPDX-License-Identifier: MIT
/* Fatal errors. */
#include <stdarg.h>
#include <stdio.h>

#include "error.h"

_Noreturn void die(int status, const char *format, ...)
{
	va_list args;

	fflush(stdout);
	fputs("tdmactl: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(status);
}

void *alloc_or_fail(void *memory)
{
	if (!memory)
		fail("out of memory");
	return memory;
}
