/* SPDX-License-Identifier: MIT */
/* Searching a heap. */
#ifndef TDMA_HEAP_FIND_H
#define TDMA_HEAP_FIND_H

#include "heap/heap.h"

#define TDMA_HEAP_CANDIDATES 4

/*
 * The free extent in which to place @size bytes at a multiple of @align, or NULL if none has room.
 * It is the smallest, and the lowest of equals, with two exceptions among the TDMA_HEAP_CANDIDATES
 * smallest:
 *
 * - An extent next to a hole is chosen last, since growing it can serve a request of any size.
 * - A request of a granule or more that has no exact fit takes the lowest extent that is at most
 *   twice the smallest. That lets the top of the heap empty and merge.
 *
 * It passes over the first few extents that start at or after @heap->avoid_from, if they are small
 * beside the heap, and then returns NULL although one has room.
 *
 * Where the smallest of many sizes are all misaligned, it may be any extent that has room.
 */
struct tdma_extent *tdma_heap_fit(struct tdma_heap *heap, size_t size, size_t align);
/* The same, but where the request would end with a granule, it has room for one more unit. */
struct tdma_extent *tdma_heap_fit_with_slack(struct tdma_heap *heap, size_t size, size_t align);
/* The first free extent at or after (@size, @offset), in order of size and then offset. */
struct tdma_extent *tdma_heap_next_free(const struct tdma_heap *heap, size_t size, size_t offset);
size_t tdma_heap_largest_free(const struct tdma_heap *heap);
/* The first hole that ends after @offset, or NULL. */
struct tdma_extent *tdma_heap_next_hole(const struct tdma_heap *heap, size_t offset);

#endif /* TDMA_HEAP_FIND_H */
