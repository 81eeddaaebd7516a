/* SPDX-License-Identifier: MIT */
/*
 * An import is a file that is mapped whole, as one buffer. It belongs to an allocator but to none
 * of its stores, so a fork neither copies nor disowns it. The page map gives its granules a ledger
 * and no arena, which every fast path already takes as a reason to leave it to the slow one. To the
 * hooks it is one grant.
 *
 * Every function needs the allocator's lock.
 */
#ifndef TDMA_CORE_IMPORT_H
#define TDMA_CORE_IMPORT_H

#include "backend/file.h"
#include "core/allocator.h"

/*
 * Invariants:
 *
 *   grant.length == file.size, rounded up to whole pages
 *   state.imported_bytes == the sum of file.size over state.imports
 */
struct tdma_import {
	struct tdma_grant grant;	/* the page map points here */
	struct tdma_file file;
	struct tdma_buffer_extra *extra;
	struct tdma_ring link;
};

/* For an address that the page map gives a ledger and no arena. */
static inline struct tdma_import *tdma_import_at(uintptr_t addr)
{
	return container_of(tdma_map_granule_of(addr)->grant, struct tdma_import, grant);
}

/* The one after @import, or the first if that is NULL. It is NULL after the last. */
static inline struct tdma_import *tdma_import_next(const struct tdma_allocator *a,
						   const struct tdma_import *import)
{
	struct tdma_ring *next = import ? import->link.next : a->state.imports;

	if (!next || (import && next == a->state.imports))
		return NULL;
	return container_of(next, struct tdma_import, link);
}

/* Fails if the hooks could not register such a file. */
int tdma_import_check_hooks(const struct tdma_allocator *a, size_t size, bool read_only);
/* Maps and registers @fd, which tdma_file_describe() has accepted. The caller charges it. */
int tdma_import_create(struct tdma_allocator *a, int fd, const struct tdma_file *file,
		       struct tdma_import **created);
void tdma_import_destroy(struct tdma_allocator *a, struct tdma_import *import);

#endif /* TDMA_CORE_IMPORT_H */
