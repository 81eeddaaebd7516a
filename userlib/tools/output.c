// SPDX-License-Identifier: MIT
/* Standard output: colours, and checking that it was written. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "error.h"
#include "options.h"
#include "output.h"

bool is_capable_terminal(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && term && strcmp(term, "dumb") != 0;
}

void set_colour(const char *colour)
{
	if (options.colour)
		printf("\033[%sm", colour);
}

void print_in(const char *colour, const char *format, ...)
{
	va_list args;

	set_colour(colour);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	set_colour(PLAIN);
}

void print_to_stderr(void)
{
	flush_output();
	dup2(STDERR_FILENO, STDOUT_FILENO);
	options.colour = false;
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		fail("cannot write the output: %s", strerror(errno));
}
