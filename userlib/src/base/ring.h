/* SPDX-License-Identifier: MIT */
/* A circular list with no sentinel. It is a pointer to its first node, or NULL if it is empty. */
#ifndef TDMA_BASE_RING_H
#define TDMA_BASE_RING_H

#include <stddef.h>

struct tdma_ring {
	struct tdma_ring *next, *prev;
};

static inline void tdma_ring_insert_after(struct tdma_ring *prev, struct tdma_ring *node)
{
	*node = (struct tdma_ring){ .next = prev->next, .prev = prev };
	node->next->prev = node;
	prev->next = node;
}

static inline void tdma_ring_append(struct tdma_ring **first, struct tdma_ring *node)
{
	if (*first) {
		tdma_ring_insert_after((*first)->prev, node);
		return;
	}
	*node = (struct tdma_ring){ .next = node, .prev = node };
	*first = node;
}

static inline void tdma_ring_remove(struct tdma_ring **first, struct tdma_ring *node)
{
	if (*first == node)
		*first = node->next == node ? NULL : node->next;
	node->prev->next = node->next;
	node->next->prev = node->prev;
}

#endif /* TDMA_BASE_RING_H */
