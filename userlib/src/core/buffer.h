/* SPDX-License-Identifier: MIT */
/*
 * A uniform view of a buffer, whether it is a block of a slab, an extent of its own or an import. A
 * view is valid while the allocator's lock is held, which every function here needs unless it takes
 * it.
 *
 * A buffer has three sizes. The requested size is what the caller asked for. The span is the size
 * of its block, extent or file. The allocated size is what the caller may use and the counters
 * count: the span without its slack. In debug mode all beyond the requested size is red zone.
 */
#ifndef TDMA_CORE_BUFFER_H
#define TDMA_CORE_BUFFER_H

#include "core/import.h"
#include "small/use.h"

/* The least that debug mode adds behind a buffer. */
#define TDMA_RED_ZONE	64
/* Small enough that adding any alignment cannot wrap. */
#define TDMA_SIZE_MAX	(SIZE_MAX / 2 - 2 * GRANULE)

/* Fields that few buffers need, allocated when first used. */
struct tdma_buffer_extra {
	uintptr_t start;
	size_t requested;
	uint64_t id;			/* 0 until asked for */
	uint64_t allocated_at;		/* on the recorder's clock; 0 if it was not recorded */
	size_t nr_fences;
	bool freed;			/* only its fences keep it */
};

struct tdma_buffer {
	struct tdma_allocator *allocator;
	struct tdma_store *store;	/* NULL for an import */
	/* Exactly one of these three is set. */
	struct tdma_import *import;
	struct tdma_extent *extent;
	struct tdma_slab *slab;
	size_t index;			/* in the slab */
	uintptr_t start;
	size_t span;
	size_t slack;			/* see tdma_large_slack() */
	size_t requested;
	struct tdma_buffer_extra *extra;
};

static inline size_t tdma_buffer_allocated(const struct tdma_buffer *buffer)
{
	return buffer->allocator->state.config.debug ? buffer->requested :
						       buffer->span - buffer->slack;
}

static inline bool tdma_buffer_is_live(const struct tdma_buffer *buffer)
{
	return !buffer->extra || !buffer->extra->freed;
}

static inline bool tdma_buffer_is_fenced(const struct tdma_buffer *buffer)
{
	return buffer->extra && buffer->extra->nr_fences;
}

static inline bool tdma_buffer_is_exclusive(const struct tdma_buffer *buffer)
{
	return buffer->extent && load_relaxed(&buffer->extent->use) == TDMA_USE_EXCLUSIVE;
}

/* The span of a large buffer of @size bytes, red zone included. */
static inline size_t tdma_large_span(size_t size, bool exclusive)
{
	return align_up(max_size(size, TDMA_MAP_CELL), exclusive ? GRANULE : TDMA_HEAP_UNIT);
}

struct tdma_buffer tdma_large_view(struct tdma_store *store, struct tdma_extent *e);
struct tdma_buffer tdma_import_view(struct tdma_allocator *a, struct tdma_import *import);
/* The block must be in use. */
struct tdma_buffer tdma_small_view(struct tdma_store *store, struct tdma_slab *slab, size_t index);

/*
 * Finds the buffer, live or fenced, whose span holds @addr. The allocator must own @addr. Like all
 * the lookups here, it dissolves the CPU heaps if it has to look into one.
 */
bool tdma_buffer_find(uintptr_t addr, struct tdma_buffer *buffer);

/*
 * These find the live buffer that holds @ptr, or that begins at @start, and return its allocator,
 * locked. If there is none, they return NULL and hold no lock.
 */
struct tdma_allocator *tdma_buffer_lock_around(const void *ptr, struct tdma_buffer *buffer);
struct tdma_allocator *tdma_buffer_lock(const void *start, struct tdma_buffer *buffer);

/* Visits each buffer, live or fenced. */
void tdma_buffers_visit(struct tdma_allocator *a,
			void (*visit)(struct tdma_buffer *buffer, void *context), void *context);

/* Makes sure that @buffer has its extra fields. Returns 0 or -ENOMEM. */
int tdma_buffer_add_extra(struct tdma_buffer *buffer);
/* Returns its id, after giving it one if it has none; or 0 if malloc() fails. */
uint64_t tdma_buffer_assign_id(struct tdma_buffer *buffer);
/* After it has been resized in place. */
void tdma_buffer_set_size(struct tdma_buffer *buffer, size_t requested);
void tdma_buffer_check_red_zone(const struct tdma_buffer *buffer);

/* Frees a live buffer. If it has fences, its memory stays until the last is removed. */
void tdma_buffer_free(struct tdma_buffer *buffer);
/* Drops a fence's reference to a buffer. The last one frees the memory of a freed buffer. */
void tdma_buffer_put_fence(struct tdma_buffer_extra *extra);

#endif /* TDMA_CORE_BUFFER_H */
