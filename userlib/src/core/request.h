/* SPDX-License-Identifier: MIT */
/* One allocation: its arguments, the sizes that follow from them, and how to place it. */
#ifndef TDMA_CORE_REQUEST_H
#define TDMA_CORE_REQUEST_H

#include "base/error.h"
#include "core/buffer.h"

/* In place of a size class. */
#define TDMA_LARGE TDMA_CLASSES

struct tdma_request {
	size_t size;
	size_t align;
	unsigned int flags;	/* enum tdma_alloc_flags */

	/* Set by tdma_request_init(), and by nothing else. */
	size_t class;
	size_t span;		/* of the block or extent that it needs, at most */
	size_t slack;		/* the part of that which it needs only at the end of a granule */
	size_t charge;		/* its allocated size at most, which counts against the limit */

	size_t dirty;		/* once placed: how many of its first bytes may not be zero */
};

#define TDMA_ALLOC_FLAGS (TDMA_ALLOC_ZERO | TDMA_ALLOC_EXCLUSIVE | TDMA_ALLOC_NO_RETRY)

static inline int tdma_check_arguments(const struct tdma_allocator *a, size_t align,
				       unsigned int flags)
{
	if (!a)
		return tdma_fail_null("the allocator");
	if (align & (align - 1))
		return tdma_fail(EINVAL, "the alignment %zu is not a power of two", align);
	if (flags & ~TDMA_ALLOC_FLAGS)
		return tdma_fail(EOPNOTSUPP, "unknown allocation flags %#x",
				 flags & ~TDMA_ALLOC_FLAGS);
	return 0;
}

/* For a large buffer: or the next of its kind would leave a gap too small for anything. */
static inline size_t tdma_round_for_align(size_t size, size_t align)
{
	return align_up(size, min_size(align ?: 1, TDMA_MAP_PAGE));
}

/*
 * What buffers have to take for TDMA_OPEN_SLACK; a reserve usually makes that nothing. It needs no
 * lock, since an allocator with a reserve has had its store since the open.
 */
static inline size_t tdma_slack_of(const struct tdma_allocator *a)
{
	return a->state.config.reserve ? a->state.store->arena.slack : a->state.config.slack;
}

/* Checks the arguments and works out the sizes. Inline, as it comes before the thread cache. */
static inline int tdma_request_init(struct tdma_request *request, const struct tdma_allocator *a,
				    size_t size, size_t align, unsigned int flags)
{
	size_t needed = min_size(size, TDMA_SIZE_MAX + 1);
	bool exclusive = flags & TDMA_ALLOC_EXCLUSIVE;
	int err = tdma_check_arguments(a, align, flags);

	if (err)
		return err;
	request->size = size;
	request->align = max_size(align, exclusive ? GRANULE : TDMA_DEFAULT_ALIGN);
	request->flags = flags;
	request->dirty = size;
	request->slack = 0;

	/* An exclusive buffer's red zone is just the rest of its last granule. */
	if (a->state.config.debug && !exclusive)
		needed += TDMA_RED_ZONE;
	if (needed <= TDMA_SMALL_MAX && request->align <= TDMA_MAP_PAGE) {
		request->class = tdma_class_of(align_up(needed ?: 1, request->align));
		request->span = tdma_class_sizes[request->class];
	} else {
		request->class = TDMA_LARGE;
		needed = tdma_round_for_align(needed, request->align);
		request->slack = exclusive ? 0 : tdma_slack_of(a);
		request->span = exclusive ? tdma_large_span(needed + tdma_slack_of(a), true) :
					    tdma_large_span(needed, false) + request->slack;
	}
	request->charge = a->state.config.debug ? size : request->span - request->slack;
	return 0;
}

/* These need the lock, fill in @buffer and charge it. They return 0, a shortage or an error. */

/* Uses only what the arena already has. */
int tdma_place(struct tdma_allocator *a, struct tdma_request *request, struct tdma_buffer *buffer);
/* Grows the arena if need be. @flags are as for tdma_arena_grow(). */
int tdma_grow_and_place(struct tdma_allocator *a, struct tdma_request *request, unsigned int flags,
			struct tdma_buffer *buffer);

#endif /* TDMA_CORE_REQUEST_H */
