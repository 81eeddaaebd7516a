// SPDX-License-Identifier: GPL-2.0-only
/*
 * Both take the smallest free block that fits, the lowest among equals, and
 * align buffers as tdma does. Best fit cuts the buffer off the block's start
 * and merges any neighbours. The buddy rounds up to a power of two, halves the
 * block down to that, and merges only buddies.
 */
#include <sys/param.h>

#include <tdma/tdma.h>

#include "reference.h"
#include "util.h"

struct block {
	uint64_t start, size;
};

/* The free blocks, in no order. */
struct heap {
	struct block *blocks;
	size_t count;
	size_t capacity;
	bool buddy;
};

static uint64_t block_size(const struct heap *heap, uint64_t size)
{
	size = roundup(MAX(size, 1), TDMA_DEFAULT_ALIGN);
	return heap->buddy ? 1ULL << (64 - __builtin_clzll(size - 1)) : size;
}

static void add_block(struct heap *heap, struct block block)
{
	if (heap->count == heap->capacity) {
		heap->capacity = 2 * heap->capacity + 64;
		heap->blocks = xreallocarray(heap->blocks, heap->capacity, sizeof(block));
	}
	heap->blocks[heap->count++] = block;
}

/* For the buddy, as the largest naturally aligned blocks that fit. */
static void add_remainder(struct heap *heap, uint64_t start, uint64_t end)
{
	while (start < end) {
		uint64_t size = end - start;

		if (heap->buddy)
			size = start ? start & -start : 1ULL << (63 - __builtin_clzll(size));
		while (size > end - start)
			size /= 2;
		add_block(heap, (struct block){ start, size });
		start += size;
	}
}

static bool take(struct heap *heap, uint64_t size, uint64_t *start)
{
	struct block *best = NULL, taken;

	for (struct block *block = heap->blocks; block < heap->blocks + heap->count; block++)
		if (block->size >= size &&
		    (!best || block->size < best->size ||
		     (block->size == best->size && block->start < best->start)))
			best = block;
	if (!best)
		return false;

	taken = *best;
	*best = heap->blocks[--heap->count];
	add_remainder(heap, taken.start + size, taken.start + taken.size);
	*start = taken.start;
	return true;
}

static bool can_merge(const struct heap *heap, struct block a, struct block b)
{
	if (heap->buddy)
		return a.size == b.size && (a.start ^ b.start) == a.size;
	return a.start + a.size == b.start || b.start + b.size == a.start;
}

static void give_back(struct heap *heap, struct block block)
{
	for (size_t i = 0; i < heap->count;) {
		struct block other = heap->blocks[i];

		if (can_merge(heap, block, other)) {
			block.start = MIN(block.start, other.start);
			block.size += other.size;
			heap->blocks[i] = heap->blocks[--heap->count];
			i = 0;
		} else {
			i++;
		}
	}
	add_block(heap, block);
}

static bool runs(struct heap heap, const struct trace *trace, uint64_t pool)
{
	uint64_t *starts = xcalloc(trace->buffer_count, sizeof(*starts));
	bool fits = true;

	add_remainder(&heap, 0, pool);
	for (size_t i = 0; fits && i < trace->event_count; i++) {
		const struct trace_event *event = &trace->events[i];
		uint64_t size = block_size(&heap, event->size);

		if (event->frees)
			give_back(&heap, (struct block){ starts[event->buffer], size });
		else
			fits = take(&heap, size, &starts[event->buffer]);
	}
	free(heap.blocks);
	free(starts);
	return fits;
}

bool best_fit_runs(const struct trace *trace, uint64_t pool)
{
	return runs((struct heap){ .buddy = false }, trace, pool);
}

bool textbook_buddy_runs(const struct trace *trace, uint64_t pool)
{
	return runs((struct heap){ .buddy = true }, trace, pool);
}
