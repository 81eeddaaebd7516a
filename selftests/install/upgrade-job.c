// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job for upgrade-booted. At its start and for each line of input, it checks all of its buffers,
 * allocates another and prints how many it has.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <tdma/tdma.h>

#define SIZE		(8 << 20)
#define MOST_BUFFERS	8

int main(void)
{
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffers[MOST_BUFFERS];

	for (int count = 0; count < MOST_BUFFERS; count++) {
		for (int i = 0; i < count; i++)
			if (buffers[i][0] != i + 1 ||
			    memcmp(buffers[i], buffers[i] + 1, SIZE - 1) != 0)
				errx(1, "buffer %d has changed", i);
		buffers[count] = a ? tdma_alloc(a, SIZE, 0) : NULL;
		if (!buffers[count])
			errx(1, "%s", tdma_last_error());
		memset(buffers[count], count + 1, SIZE);
		printf("%d\n", count + 1);
		fflush(stdout);
		if (getchar() == EOF)
			break;
	}
	return 0;
}
