// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/discard.h"
#include "heap/descriptor.h"

#define MAX_CHUNK_PAGES 64

_Static_assert(sizeof(struct tdma_descriptor_page) == TDMA_DESCRIPTOR_PAGE, "a page is too large");

struct tdma_descriptor_chunk {
	struct tdma_descriptor_chunk *next;
	struct tdma_descriptor_page *pages;
	size_t nr_pages;
	uint64_t in_use;	/* a bit for each page that is not discarded */
};

/* Grows by a quarter at a time, so that a warm heap seldom calls malloc(). */
static struct tdma_descriptor_chunk *add_chunk(struct tdma_descriptors *descriptors)
{
	size_t count = min_size(descriptors->bytes / 4 / TDMA_DESCRIPTOR_PAGE + 1, MAX_CHUNK_PAGES);
	struct tdma_descriptor_chunk *chunk = malloc(sizeof(*chunk));

	if (!chunk)
		return NULL;
	*chunk = (struct tdma_descriptor_chunk){
		.next = descriptors->chunks,
		.pages = aligned_alloc(TDMA_DESCRIPTOR_PAGE, count * TDMA_DESCRIPTOR_PAGE),
		.nr_pages = count,
	};
	if (!chunk->pages) {
		free(chunk);
		return NULL;
	}
	descriptors->chunks = chunk;
	descriptors->bytes += sizeof(*chunk);
	return chunk;
}

/* Makes spares of the chunk's discarded pages, and returns whether it had any. */
static bool use_pages(struct tdma_descriptors *descriptors, struct tdma_descriptor_chunk *chunk)
{
	uint64_t before = chunk->in_use;

	for (size_t i = 0; i < chunk->nr_pages; i++) {
		struct tdma_descriptor_page *page = &chunk->pages[i];

		if (chunk->in_use & bit64(i))
			continue;
		chunk->in_use |= bit64(i);
		descriptors->bytes += sizeof(*page);
		page->tables = NULL;
		page->nr_spares = 0;
		for (size_t j = 0; j < TDMA_DESCRIPTORS_PER_PAGE; j++)
			tdma_descriptor_put(descriptors, &page->extents[j]);
	}
	return chunk->in_use != before;
}

int tdma_descriptors_refill(struct tdma_descriptors *descriptors)
{
	struct tdma_descriptor_chunk *chunk;

	while ((chunk = descriptors->to_refill)) {
		descriptors->to_refill = chunk->next;
		if (use_pages(descriptors, chunk))
			return 0;
	}
	chunk = add_chunk(descriptors);
	return chunk && use_pages(descriptors, chunk) ? 0 : -ENOMEM;
}

static void free_tables(struct tdma_descriptors *descriptors, struct tdma_descriptor_page *page)
{
	while (page->tables) {
		struct tdma_room_table *table = page->tables;

		page->tables = table->next;
		descriptors->bytes -= sizeof(*table);
		free(table);
	}
}

/* Takes the spares of the pages that hold nothing else off the list. */
static void unlist_empty_pages(struct tdma_descriptors *descriptors)
{
	struct tdma_extent **link = &descriptors->spares;

	for (struct tdma_extent *e = *link; e; e = e->next)
		tdma_descriptor_page(e)->nr_spares++;
	while (*link) {
		if (tdma_descriptor_page(*link)->nr_spares == TDMA_DESCRIPTORS_PER_PAGE)
			*link = (*link)->next;
		else
			link = &(*link)->next;
	}
}

/* Needed even before a free(), after which malloc() would keep most pages for itself. */
static void discard_empty_pages(struct tdma_descriptors *descriptors,
				struct tdma_descriptor_chunk *chunk)
{
	uint64_t before = chunk->in_use;

	for (uint64_t left = before; left; left &= left - 1) {
		struct tdma_descriptor_page *page = &chunk->pages[lowest_bit(left)];

		if (page->nr_spares == TDMA_DESCRIPTORS_PER_PAGE) {
			free_tables(descriptors, page);
			chunk->in_use &= ~bit64(lowest_bit(left));
			descriptors->bytes -= sizeof(*page);
		}
		page->nr_spares = 0;
	}
	for (size_t first = 0, end = 0; chunk->in_use != before && first < chunk->nr_pages;
	     first = ++end) {
		while (end < chunk->nr_pages && !(chunk->in_use & bit64(end)))
			end++;
		tdma_discard(&chunk->pages[first], (end - first) * TDMA_DESCRIPTOR_PAGE);
	}
}

static void free_chunk(struct tdma_descriptors *descriptors, struct tdma_descriptor_chunk **link)
{
	struct tdma_descriptor_chunk *chunk = *link;

	for (uint64_t left = chunk->in_use; left; left &= left - 1)
		free_tables(descriptors, &chunk->pages[lowest_bit(left)]);
	*link = chunk->next;
	descriptors->bytes -= sizeof(*chunk);
	free(chunk->pages);
	free(chunk);
}

void tdma_descriptors_shrink(struct tdma_descriptors *descriptors)
{
	struct tdma_descriptor_chunk **link = &descriptors->chunks;

	unlist_empty_pages(descriptors);
	while (*link) {
		discard_empty_pages(descriptors, *link);
		if ((*link)->in_use)
			link = &(*link)->next;
		else
			free_chunk(descriptors, link);
	}
	descriptors->to_refill = descriptors->chunks;
}

void tdma_descriptors_destroy(struct tdma_descriptors *descriptors)
{
	tdma_descriptors_shrink(descriptors);
	while (descriptors->chunks)
		free_chunk(descriptors, &descriptors->chunks);
}

void tdma_set_room_bound(struct tdma_descriptors *descriptors, const struct tdma_extent *e,
			 size_t align, size_t bound)
{
	struct tdma_descriptor_page *page = tdma_descriptor_page(e);
	struct tdma_room_table *table = page->tables;

	while (table && table->align != align)
		table = table->next;
	if (!table) {
		table = malloc(sizeof(*table));
		if (!table)
			return;
		table->next = page->tables;
		table->align = align;
		memset(table->bounds, 0xff, sizeof(table->bounds));
		page->tables = table;
		descriptors->bytes += sizeof(*table);
	}
	table->bounds[e - page->extents] = bound;
}
