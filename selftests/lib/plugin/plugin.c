// SPDX-License-Identifier: GPL-2.0-only
/* A plugin that has libtdma.a linked in. */
#include <tdma/tdma.h>

bool use_tdma(void);

/* Leaves the thread with a cache and an error message, and nothing open. */
bool use_tdma(void)
{
	struct tdma_allocator *a = tdma_open(NULL);
	bool ok = a && !tdma_alloc(a, 1, 3) && *tdma_last_error();

	for (size_t size = 64; ok && size < 1 << 20; size *= 4) {
		void *buffer = tdma_alloc(a, size, 0);

		ok = buffer && !tdma_free(buffer);
	}
	tdma_close(a);
	return ok;
}
