// SPDX-License-Identifier: MIT
/* The reason for a failure, kept until there is a job's output to write it to. */
#include <stdarg.h>
#include <stdio.h>

#include "failure.h"

static char reason[1024];

int fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	return -1;
}

const char *last_failure(void)
{
	return reason;
}
