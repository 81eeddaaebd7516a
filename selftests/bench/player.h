/* SPDX-License-Identifier: GPL-2.0-only */
/* Open allocators, and play traces through them. */
#ifndef BENCH_PLAYER_H
#define BENCH_PLAYER_H

#include <tdma/tdma.h>

#include "trace.h"

/* As tdma_open(), but it fills in the size of @options and exits on failure. */
struct tdma_allocator *open_allocator(struct tdma_options options);

struct tdma_allocator *open_host_allocator(size_t size);

struct tdma_stats allocator_stats(struct tdma_allocator *allocator);

/*
 * @buffers has a slot for each of the trace's buffers. With @verify, both ends
 * of each buffer are written, and checked when it is freed. @observe, if set,
 * is called after each allocation. With @as_adapter, each buffer starts on a page.
 */
struct player {
	const struct trace *trace;
	struct tdma_allocator *allocator;
	void **buffers;
	bool verify;
	bool as_adapter;
	void (*observe)(struct player *player);
};

/* Hooks that add each registration to @count. */
struct tdma_hooks counting_hooks(uint64_t *count);

/* Return: whether every allocation succeeded. Either way, no buffer stays live. */
bool play(struct player *player);

#endif /* BENCH_PLAYER_H */
