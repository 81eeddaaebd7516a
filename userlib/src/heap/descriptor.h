/* SPDX-License-Identifier: MIT */
/*
 * Where a heap's struct tdma_extents, its descriptors, are kept. They lie in pages, which come from
 * malloc() in chunks. A descriptor that describes no extent is a spare, and a page of nothing but
 * spares can go back to the kernel.
 *
 * A page also has a table for each alignment that searches have needed one for, with a number for
 * each descriptor: its room bound, which tree.h explains.
 */
#ifndef TDMA_HEAP_DESCRIPTOR_H
#define TDMA_HEAP_DESCRIPTOR_H

#include "base/assert.h"
#include "heap/extent.h"

#define TDMA_DESCRIPTOR_PAGE ((size_t)4096)
#define TDMA_DESCRIPTORS_PER_PAGE ((TDMA_DESCRIPTOR_PAGE - CACHE_LINE) / sizeof(struct tdma_extent))

struct tdma_room_table {
	struct tdma_room_table *next;
	size_t align;
	size_t bounds[TDMA_DESCRIPTORS_PER_PAGE];	/* SIZE_MAX where unknown */
};

struct tdma_descriptor_page {
	struct tdma_room_table *tables;
	size_t nr_spares;		/* counted only while shrinking, and 0 otherwise */
	struct tdma_extent extents[TDMA_DESCRIPTORS_PER_PAGE];
} __attribute__((__aligned__(TDMA_DESCRIPTOR_PAGE)));

struct tdma_descriptors {
	struct tdma_extent *spares;		/* linked by next */
	struct tdma_descriptor_chunk *chunks;
	struct tdma_descriptor_chunk *to_refill;	/* no chunk before it has discarded pages */
	size_t bytes;				/* of memory, without the discarded pages */
};

/* Returns 0 or -ENOMEM. */
int tdma_descriptors_refill(struct tdma_descriptors *descriptors);
/* Frees or discards the pages that hold only spares. */
void tdma_descriptors_shrink(struct tdma_descriptors *descriptors);
void tdma_descriptors_destroy(struct tdma_descriptors *descriptors);

static inline void tdma_descriptor_put(struct tdma_descriptors *descriptors, struct tdma_extent *e)
{
	e->next = descriptors->spares;
	descriptors->spares = e;
}

static inline struct tdma_extent *tdma_descriptor_get(struct tdma_descriptors *descriptors)
{
	struct tdma_extent *e = descriptors->spares;

	tdma_assert(e);
	descriptors->spares = e->next;
	return e;
}

static inline struct tdma_descriptor_page *tdma_descriptor_page(const struct tdma_extent *e)
{
	return (void *)align_down((uintptr_t)e, TDMA_DESCRIPTOR_PAGE);
}

static inline size_t tdma_room_bound(const struct tdma_extent *e, size_t align)
{
	const struct tdma_descriptor_page *page = tdma_descriptor_page(e);

	for (const struct tdma_room_table *table = page->tables; table; table = table->next)
		if (table->align == align)
			return table->bounds[e - page->extents];
	return SIZE_MAX;
}

static inline void tdma_forget_room_bounds(const struct tdma_extent *e)
{
	const struct tdma_descriptor_page *page = tdma_descriptor_page(e);

	for (struct tdma_room_table *table = page->tables; table; table = table->next)
		table->bounds[e - page->extents] = SIZE_MAX;
}

/* If malloc() fails, the bound stays unknown. */
void tdma_set_room_bound(struct tdma_descriptors *descriptors, const struct tdma_extent *e,
			 size_t align, size_t bound);

#endif /* TDMA_HEAP_DESCRIPTOR_H */
