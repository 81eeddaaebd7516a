// SPDX-License-Identifier: MIT
#include <errno.h>

#include "small/anchor.h"

/* The page map's data for a granule in which slabs start. */
struct tdma_slab_granule {
	uintptr_t start;
	size_t nr_slabs;
	struct tdma_slab *anchor;
	struct tdma_slab_granule *next, **link;
};

int tdma_anchors_preload(struct tdma_anchors *anchors, struct tdma_ledger *ledger)
{
	if (anchors->spares)
		return 0;
	anchors->spares = tdma_ledger_new(ledger, struct tdma_slab_granule);
	if (!anchors->spares)
		return -ENOMEM;
	anchors->spares->next = NULL;
	return 0;
}

void tdma_anchors_free_spares(struct tdma_anchors *anchors, struct tdma_ledger *ledger)
{
	while (anchors->spares) {
		struct tdma_slab_granule *spare = anchors->spares;

		anchors->spares = spare->next;
		tdma_ledger_free(ledger, spare, sizeof(*spare));
	}
}

static void list_add(struct tdma_anchors *anchors, struct tdma_slab_granule *granule)
{
	granule->link = &anchors->unanchored;
	granule->next = anchors->unanchored;
	if (granule->next)
		granule->next->link = &granule->next;
	anchors->unanchored = granule;
	anchors->nr_unanchored++;
}

static void list_remove(struct tdma_anchors *anchors, struct tdma_slab_granule *granule)
{
	*granule->link = granule->next;
	if (granule->next)
		granule->next->link = granule->link;
	anchors->nr_unanchored--;
}

static void unmark(struct tdma_slab_granule *granule)
{
	store_relaxed(&granule->anchor->anchor, TDMA_NO_ANCHOR);
	granule->anchor = NULL;
}

void tdma_anchors_add_slab(struct tdma_anchors *anchors, struct tdma_slab *slab)
{
	struct tdma_granule *entry = tdma_map_granule_of(slab->start);
	struct tdma_slab_granule *granule = entry->data;

	if (!granule) {
		granule = anchors->spares;
		anchors->spares = granule->next;
		*granule = (struct tdma_slab_granule){ .start = align_down(slab->start, GRANULE) };
		entry->data = granule;
		list_add(anchors, granule);
	}
	granule->nr_slabs++;
	store_relaxed(&slab->anchor, TDMA_NO_ANCHOR);
}

void tdma_anchors_remove_slab(struct tdma_anchors *anchors, struct tdma_slab *slab)
{
	struct tdma_granule *entry = tdma_map_granule_of(slab->start);
	struct tdma_slab_granule *granule = entry->data;

	if (granule->anchor == slab) {
		unmark(granule);
		list_add(anchors, granule);
	}
	if (--granule->nr_slabs)
		return;
	list_remove(anchors, granule);
	granule->next = anchors->spares;
	anchors->spares = granule;
	entry->data = NULL;
}

static bool anchor_is_live(const struct tdma_slab *slab)
{
	return load_relaxed(&slab->states[load_relaxed(&slab->anchor)]) != TDMA_BLOCK_UNUSED;
}

void tdma_anchors_drop_if_freed(struct tdma_anchors *anchors, struct tdma_slab *slab)
{
	struct tdma_slab_granule *granule = tdma_map_granule_of(slab->start)->data;

	if (granule->anchor != slab || anchor_is_live(slab))
		return;
	unmark(granule);
	list_add(anchors, granule);
}

static bool try_mark_block(struct tdma_slab_granule *granule, struct tdma_slab *slab)
{
	for (uint64_t out = tdma_slab_all_blocks(slab) & ~slab->free; out; out &= out - 1) {
		if (load_relaxed(&slab->states[lowest_bit(out)]) == TDMA_BLOCK_UNUSED)
			continue;
		store_relaxed(&slab->anchor, lowest_bit(out));
		granule->anchor = slab;
		return true;
	}
	return false;
}

/* It starts at a different page each time, so that anchors end up on long-lived blocks. */
static void mark_a_live_block(struct tdma_slab_granule *granule, size_t first_offset)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf_of(granule->start);

	for (size_t done = 0; done < GRANULE; done += TDMA_MAP_PAGE) {
		uintptr_t addr = granule->start + (first_offset + done) % GRANULE;
		struct tdma_slab *slab = tdma_map_page(leaf, addr);

		if (slab && slab->start == addr && try_mark_block(granule, slab))
			return;
	}
}

/*
 * A free clears the block's state and then reads the mark. This sets the mark, has every thread run
 * a barrier, and then reads the state. So at least one of the two sees what the other wrote.
 */
void tdma_anchors_search(struct tdma_anchors *anchors, void (*barrier)(void))
{
	struct tdma_slab_granule *granule, *next;

	anchors->seed = checksum_of(anchors->seed, 1);
	for (granule = anchors->unanchored; granule; granule = granule->next)
		mark_a_live_block(granule, align_down(anchors->seed % GRANULE, TDMA_MAP_PAGE));
	if (barrier)
		barrier();
	for (granule = anchors->unanchored; granule; granule = next) {
		next = granule->next;
		if (granule->anchor && anchor_is_live(granule->anchor))
			list_remove(anchors, granule);
		else if (granule->anchor)
			unmark(granule);
	}
}
