/* SPDX-License-Identifier: MIT */
/*
 * One view of a buffer, whether it is a block of a slab or an extent of its
 * own. A view is good while the allocator's lock is held, which all of this
 * needs unless it says otherwise.
 */
#ifndef TDMA_BUFFER_H
#define TDMA_BUFFER_H

#include "arena/arena.h"

struct tdma_buffer {
	struct tdma_arena *arena;
	struct tdma_extent *extent;	/* NULL for a small buffer */
	struct tdma_slab *slab;		/* NULL for a large one */
	size_t index;			/* in the slab */
	uintptr_t start;
	size_t span;			/* its block's or extent's size */
	size_t requested;
	struct tdma_note *note;
};

/* What few buffers have, and is made when first needed. */
struct tdma_note {
	uintptr_t start;
	size_t requested;
	uint64_t id;			/* 0 until asked for */
	uint64_t born;			/* on the recorder's clock; 0 if it was not recorded */
	size_t nr_fences;
	bool freed;			/* only fences hold it */
};

static inline uint32_t tdma_extent_guard(const struct tdma_extent *e)
{
	return guard_of(e->offset + e->requested, e->size);
}

/* In debug mode, all behind the requested size is red zone. */
static inline size_t tdma_buffer_allocated(const struct tdma_buffer *buffer)
{
	return buffer->arena->allocator->state.config.debug ? buffer->requested : buffer->span;
}

static inline bool tdma_buffer_is_live(const struct tdma_buffer *buffer)
{
	return !buffer->note || !buffer->note->freed;
}

/* Makes the used extent @e a large buffer. */
static inline void tdma_large_init(struct tdma_extent *e, size_t requested, bool exclusive)
{
	e->requested = requested;
	e->slab = NULL;
	e->note = NULL;
	e->exclusive = exclusive;
	e->is_zone = false;
	e->guard = tdma_extent_guard(e);
	tdma_map_add_large(e->offset, e);
}

struct tdma_buffer tdma_large_view(struct tdma_arena *arena, struct tdma_extent *e);
/* Of a block that is not TDMA_BLOCK_UNUSED. */
struct tdma_buffer tdma_small_view(struct tdma_arena *arena, struct tdma_slab *slab, size_t index);

/* Finds the buffer, live or fenced, whose span holds @addr, which the allocator owns. */
bool tdma_buffer_find(uintptr_t addr, struct tdma_buffer *buffer);

/* These take the lock, and return the allocator; or NULL, unlocked, if no buffer is live there. */
struct tdma_allocator *tdma_buffer_lock_around(const void *ptr, struct tdma_buffer *buffer);
struct tdma_allocator *tdma_buffer_lock(const void *start, struct tdma_buffer *buffer);

/* Visits each buffer, live or fenced. */
void tdma_buffers_visit(struct tdma_allocator *a,
			void (*visit)(struct tdma_buffer *buffer, void *context), void *context);

/* Returns its note, new if need be, or NULL. */
struct tdma_note *tdma_buffer_note(struct tdma_buffer *buffer);
/* Returns 0 if bookkeeping ran out. */
uint64_t tdma_buffer_identify(struct tdma_buffer *buffer);
void tdma_buffer_set_requested(struct tdma_buffer *buffer, size_t requested);
/* Lets its memory be used again. The counters are the caller's to change. */
void tdma_buffer_recycle(struct tdma_buffer *buffer);

#endif /* TDMA_BUFFER_H */
