// SPDX-License-Identifier: MIT
/*
 * Free a buffer that a device is still using. An eventfd simulates the device's completion.
 * cc fence.c $(pkg-config --cflags --libs libtdma)
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include <tdma/tdma.h>

static void show(struct tdma_allocator *a, const char *when)
{
	struct tdma_stats stats = { .size = sizeof(stats) };

	tdma_get_stats(a, &stats);
	printf("%s: %" PRIu64 " bytes held\n", when, stats.bytes_fenced);
}

int main(void)
{
	struct tdma_allocator *a = tdma_open(NULL);
	void *buffer = a ? tdma_alloc(a, 1 << 20, 0) : NULL;
	int done = eventfd(0, EFD_CLOEXEC);

	if (!buffer || tdma_add_fence_fd(buffer, done)) {
		fprintf(stderr, "fence: %s\n", tdma_last_error());
		return 1;
	}
	tdma_free(buffer);
	show(a, "in flight");

	eventfd_write(done, 1);
	tdma_synchronize(a, -1);
	show(a, "finished");
	tdma_close(a);
	return 0;
}
