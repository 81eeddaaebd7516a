// SPDX-License-Identifier: MIT
/* The statistics and the limit. */
#include <errno.h>
#include <string.h>

#include "small/cache.h"

static void count_arena(struct tdma_arena *arena, struct tdma_stats *stats)
{
	const struct tdma_heap *heap = &arena->heap;

	tdma_arena_reconcile(arena);
	stats->bookkeeping_bytes += heap->bookkeeping + arena->zones.heap.bookkeeping +
				    arena->slab_maps * TDMA_MAP_SLABS_COST +
				    heap->owned_bytes / GRANULE * TDMA_MAP_GRANULE_COST;
	stats->bytes_reserved += arena->inherited ? heap->used_bytes : heap->owned_bytes;
	if (!arena->inherited)
		stats->largest_free_block = tdma_heap_largest_free(heap);
}

static struct tdma_stats read_stats(struct tdma_allocator *a)
{
	const struct tdma_state *state = &a->state;
	struct tdma_stats stats = {
		.allocations = state->allocations,
		.bytes_in_use = state->taken,
		.peak_bytes_in_use = state->peak,
		.largest_allocation = state->largest,
		.bytes_limit = state->config.limit,
		.bytes_fenced = state->fenced,
		.bytes_total = state->total,
		.bookkeeping_bytes = state->bookkeeping,
	};

	tdma_caches_count(a, &stats);
	tdma_for_each_arena(arena, state)
		count_arena(arena, &stats);
	return stats;
}

int tdma_get_stats(struct tdma_allocator *a, struct tdma_stats *stats)
{
	struct tdma_stats now;

	if (!a || !stats || stats->size < sizeof(stats->size))
		return -EINVAL;
	tdma_lock(&a->lock);
	now = read_stats(a);
	tdma_unlock(&a->lock);

	now.size = stats->size;
	memset(stats, 0, now.size);
	memcpy(stats, &now, min_size(now.size, sizeof(now)));
	return 0;
}

int tdma_clear_stats(struct tdma_allocator *a)
{
	if (!a)
		return -EINVAL;
	tdma_lock(&a->lock);
	tdma_caches_stop(a);
	a->state.allocations = 0;
	a->state.largest = 0;
	a->state.peak = a->state.taken;
	tdma_unlock(&a->lock);
	return 0;
}

int tdma_set_limit(struct tdma_allocator *a, size_t limit)
{
	if (!a)
		return -EINVAL;
	tdma_lock(&a->lock);
	a->state.config.limit = limit;
	a->state.limit = limit ?: SIZE_MAX;
	tdma_caches_review(a);
	tdma_unlock(&a->lock);
	return 0;
}
