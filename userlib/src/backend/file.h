/* SPDX-License-Identifier: MIT */
/* Mapping the whole of a file, on a granule boundary. */
#ifndef TDMA_BACKEND_FILE_H
#define TDMA_BACKEND_FILE_H

#include "backend/backend.h"
#include "backend/holder.h"

struct tdma_file {
	size_t size;
	bool read_only;
	bool in_pool;			/* its allocator's backend is a pool */
	bool has_slack;			/* a page of zeroes is mapped behind it */

	/* While it is mapped. */
	uintptr_t base;
	struct tdma_holder holder;	/* a duplicate of its descriptor, if in_pool */
};

/* Its whole granules. The page map has one owner for each, so nothing may share the last. */
static inline size_t tdma_file_span(const struct tdma_file *file)
{
	return align_up(file->size, GRANULE);
}

/* Fails unless @backend can import @fd. */
int tdma_file_describe(struct tdma_file *file, const struct tdma_backend_handle *backend, int fd);
/* It lowers the size if the file has shrunk since it was described. */
int tdma_file_map(struct tdma_file *file, int fd);
void tdma_file_unmap(struct tdma_file *file);

#endif /* TDMA_BACKEND_FILE_H */
