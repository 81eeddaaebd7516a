// SPDX-License-Identifier: MIT
/*
 * Allocate a buffer, use it and free it.
 * cc first.c $(pkg-config --cflags --libs libtdma)
 */
#include <stdio.h>
#include <string.h>

#include <tdma/tdma.h>

int main(void)
{
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = a ? tdma_alloc(a, 3 << 20, 4096) : NULL;

	if (!buffer) {
		fprintf(stderr, "first: %s\n", tdma_last_error());
		return 1;
	}
	memset(buffer, 1, 3 << 20);
	printf("%zu bytes at %p\n", tdma_requested_size(buffer), buffer);

	tdma_free(buffer);
	tdma_close(a);
	return 0;
}
