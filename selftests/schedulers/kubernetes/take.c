// SPDX-License-Identifier: GPL-2.0-only
/* Usage: take MIB [hold]. Allocate and fill that much, and then exit, or wait to be killed. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tdma/tdma.h>

int main(int argc, char **argv)
{
	struct tdma_allocator *a;
	char *buffer;
	size_t size;

	if (argc < 2)
		errx(2, "usage: take MIB [hold]");
	size = strtoul(argv[1], NULL, 10) << 20;
	a = tdma_open(NULL);
	buffer = a ? tdma_alloc(a, size, 4096) : NULL;
	if (!buffer)
		err(1, "%s", tdma_last_error());
	memset(buffer, 1, size);
	if (argc > 2)
		pause();
	tdma_free(buffer);
	tdma_close(a);
	return 0;
}
