// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copy out of a tdma buffer and out of a malloc buffer. Both are written first:
 * untouched malloc memory is one page of zeroes, which is unfairly quick to read.
 */
#include <string.h>

#include "methods.h"
#include "table.h"

#define ROUNDS 21
/* Two runs of the same copy can differ by this much. */
#define SAME 1.05

struct copies {
	void *from[2];
	void *to;
};

static double copy(void *context, size_t which)
{
	struct copies *copies = context;
	double start = now_ns();

	memcpy(copies->to, copies->from[which], BUFFER_SIZE);
	return (now_ns() - start) / 1e6;
}

/* Aligned as tdma's buffer is, since memcpy()'s speed depends on that. */
static void *from_malloc(void)
{
	void *buffer = aligned_alloc(2 * MIB, BUFFER_SIZE);

	if (!buffer)
		errx(1, "out of memory");
	return buffer;
}

int main(void)
{
	struct buffer buffer = tdma_method.get();
	struct copies copies = { { buffer.base, from_malloc() }, from_malloc() };
	struct summary results[2];
	struct table table = {};
	double ratio;

	pin_thread(0);
	memset(copies.from[0], 1, BUFFER_SIZE);
	memset(copies.from[1], 1, BUFFER_SIZE);
	memset(copies.to, 2, BUFFER_SIZE);
	wait_for_clean_pool();
	interleave(copy, &copies, 2, ROUNDS, results);

	table_cells(&table, "64 MiB|tdma|malloc");
	table_end_race_heading(&table);
	ratio = table_race(&table, "memcpy", results, 2);
	table_print(&table, "Copy out of a buffer: ms");
	target("Copy out of a buffer", "as fast as from malloc, to within 5%", ratio <= SAME,
	       "%.2f of its time", ratio);
	print_targets();

	free(copies.to);
	free(copies.from[1]);
	tdma_method.put(buffer);
	return 0;
}
