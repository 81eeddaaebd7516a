// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/window.h"
#include "base/util.h"

void *tdma_window_reserve(size_t length, size_t align, size_t offset)
{
	size_t padded, skip;
	char *room;

	if (__builtin_add_overflow(length, align, &padded))
		return NULL;
	room = mmap(NULL, padded, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (room == MAP_FAILED)
		return NULL;
	skip = -((uintptr_t)room + offset) & (align - 1);
	if (skip)
		munmap(room, skip);
	munmap(room + skip + length, align - skip);
	return room + skip;
}

int tdma_window_init(struct tdma_backend_handle *backend, size_t aligned_offset)
{
	for (; backend->max_align >= GRANULE; backend->max_align /= 2) {
		void *window = tdma_window_reserve(backend->length + getpagesize(),
						   backend->max_align, aligned_offset);

		if (window) {
			backend->base = (uintptr_t)window;
			return 0;
		}
	}
	return -ENOMEM;
}

void tdma_window_destroy(const struct tdma_backend_handle *backend)
{
	if (backend->base)
		munmap((void *)backend->base, backend->length + getpagesize());
}

int tdma_window_map_zeroes(uintptr_t page)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

	return mmap((void *)page, 1, PROT_READ, flags, -1, 0) == MAP_FAILED ? -errno : 0;
}
