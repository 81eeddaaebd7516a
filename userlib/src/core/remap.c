// SPDX-License-Identifier: MIT
/*
 * A gap is a longest run of unused extents, and a split is an address at which one mapping ends and
 * the next begins. The gaps and the splits are walked together, in order of address.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "core/remap.h"

#define NO_SPLIT UINTPTR_MAX

struct splits {
	FILE *maps;
	char *line;
	size_t line_size;
	uintptr_t next;
};

/* The usual case, which this finds without reading all of the process's mappings. */
static bool is_one_mapping(const struct tdma_backend_handle *backend)
{
	struct stat64 status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, backend->base,
		 backend->base + backend->length);
	return !lstat64(path, &status);
}

/* Returns the first split at or after @address. No later call may ask for a lower one. */
static uintptr_t first_split(struct splits *splits, uintptr_t address)
{
	while (splits->next < address)
		splits->next = getline(&splits->line, &splits->line_size, splits->maps) < 0 ?
			       NO_SPLIT : strtoul(splits->line, NULL, 16);
	return splits->next;
}

/*
 * The new mapping covers the gap's whole granules, and goes beyond them only as far as a split. So
 * it never cuts a granule that was whole.
 */
static void remap_gap(struct tdma_backend_handle *backend, struct splits *splits, uintptr_t start,
		      uintptr_t end)
{
	uintptr_t low = min_size(first_split(splits, start), align_up(start, GRANULE));
	uintptr_t inner = first_split(splits, low + 1), high = align_down(end, GRANULE);

	for (uintptr_t at = inner; at <= end; at = first_split(splits, at + 1))
		high = max_size(high, at);
	/* If it fails, the old mappings stay, and the next trim tries again. */
	if (inner < high)
		backend->ops->remap(backend, low - backend->base, high - low);
}

/* A driver may have set something on the whole of a grant, or be watching its mapping. */
static bool is_unused(const struct tdma_arena *arena, const struct tdma_extent *e)
{
	return e->kind == TDMA_EXTENT_HOLE || (e->kind == TDMA_EXTENT_FREE && !arena->whole_grants);
}

void tdma_remap_unused(struct tdma_arena *arena)
{
	TDMA_DEFER_CANCEL;
	struct splits splits = {};
	uintptr_t start = arena->base;

	tdma_assert_arena_locked(arena);
	/* A reserve has no gaps, and the page behind it has to stay. */
	if (!arena->backend->ops->remap || arena->reserve || is_one_mapping(arena->backend))
		return;
	splits.maps = fopen("/proc/thread-self/maps", "re");
	if (!splits.maps)
		return;
	tdma_for_each_extent(e, &arena->heap) {
		if (!is_unused(arena, e))
			start = tdma_extent_end(e);
		else if (!is_unused(arena, e->next))
			remap_gap(arena->backend, &splits, start, tdma_extent_end(e));
	}
	free(splits.line);
	fclose(splits.maps);
}
