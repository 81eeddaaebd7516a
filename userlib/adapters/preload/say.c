// SPDX-License-Identifier: MIT
/* It uses no stream, since the allocation may be a stream's own. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "say.h"

void say(const char *format, ...)
{
	char line[512] = "tdma: ";
	size_t length = strlen(line);
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(line + length, sizeof(line) - length, format, args);
	va_end(args);
	length = strlen(line);
	line[length++] = '\n';
	syscall(SYS_write, STDERR_FILENO, line, length);
	errno = saved;
}
