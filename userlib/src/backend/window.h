/* SPDX-License-Identifier: MIT */
/* Aligned address space for a backend's window. */
#ifndef TDMA_BACKEND_WINDOW_H
#define TDMA_BACKEND_WINDOW_H

#include "backend/backend.h"

/* PROT_NONE address space in which @offset falls on a multiple of @align, or NULL. */
void *tdma_window_reserve(size_t length, size_t align, size_t offset);
/*
 * Reserves @backend's window and one page behind it, and sets its base. It lowers max_align if
 * address space is too short for that alignment. Returns 0 or -ENOMEM.
 */
int tdma_window_init(struct tdma_backend_handle *backend, size_t aligned_offset);
/* Does nothing if the base is not set. */
void tdma_window_destroy(const struct tdma_backend_handle *backend);
/* Replaces a page of reserved address space with read-only zeroes. Returns 0 or -errno. */
int tdma_window_map_zeroes(uintptr_t page);

#endif /* TDMA_BACKEND_WINDOW_H */
