// SPDX-License-Identifier: MIT
/* The calls that allocate, and their two fast paths. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "arena/poison.h"
#include "base/error.h"
#include "core/report.h"
#include "core/slow_path.h"
#include "small/cache.h"

#define ALLOC_FLAGS (TDMA_ALLOC_ZERO | TDMA_ALLOC_EXCLUSIVE | TDMA_ALLOC_NO_RETRY)

int tdma_check_arguments(const struct tdma_allocator *a, size_t align, unsigned int flags)
{
	if (!a)
		return tdma_fail(EINVAL, "the allocator is NULL");
	if (align & (align - 1))
		return tdma_fail(EINVAL, "the alignment %zu is not a power of two", align);
	if (flags & ~ALLOC_FLAGS)
		return tdma_fail(EOPNOTSUPP, "unknown allocation flags %#x", flags & ~ALLOC_FLAGS);
	return 0;
}

static void plan(const struct tdma_allocator *a, struct tdma_request *request)
{
	bool exclusive = request->flags & TDMA_ALLOC_EXCLUSIVE;
	size_t size = min_size(request->size, TDMA_SIZE_MAX + 1);

	/* An exclusive buffer's red zone is whatever its last granule has to spare. */
	if (a->state.config.debug && !exclusive)
		size += TDMA_RED_ZONE;
	request->align = max_size(request->align, exclusive ? GRANULE : TDMA_DEFAULT_ALIGN);
	if (size <= TDMA_SMALL_MAX && request->align <= TDMA_MAP_PAGE) {
		request->class = tdma_class_of(align_up(size ?: 1, request->align));
		request->span = tdma_class_sizes[request->class];
	} else {
		request->class = TDMA_LARGE;
		request->span = tdma_large_span(size, exclusive);
	}
}

static void *alloc_locked(struct tdma_allocator *a, struct tdma_request *request)
{
	struct tdma_buffer buffer;
	struct tdma_event event;
	bool report;
	int err;

	tdma_lock(&a->lock);
	err = tdma_obtain(a, request, &buffer);
	report = !err && a->state.watched && tdma_witness(&buffer, false, &event);
	tdma_unlock(&a->lock);
	if (err) {
		errno = -err;
		return NULL;
	}
	tdma_track_show(buffer.start, request->size);
	if (report)
		tdma_report(a, &event);
	return (void *)buffer.start;
}

static void *serve(struct tdma_allocator *a, struct tdma_request *request)
{
	void *ptr;

	if (tdma_check_arguments(a, request->align, request->flags))
		return NULL;
	plan(a, request);
	request->dirty = request->size;
	if (request->class != TDMA_LARGE)
		tdma_cache_switch(a);
	if (request->class == TDMA_LARGE || !tdma_cache_pop(a, request->class, request->size, &ptr))
		ptr = alloc_locked(a, request);
	if (ptr && request->flags & TDMA_ALLOC_ZERO)
		memset(ptr, 0, min_size(request->dirty, request->size));
	return ptr;
}

static __out_of_line void *alloc_slowly(struct tdma_allocator *a, size_t size, size_t align,
					unsigned int flags)
{
	return serve(a, &(struct tdma_request){ .size = size, .align = align, .flags = flags });
}

/* A large buffer with the default alignment, from a warm heap that nobody watches. */
static __out_of_line void *alloc_large(struct tdma_allocator *a, size_t size)
{
	size_t span = align_up(size, TDMA_HEAP_UNIT), dirty;
	struct tdma_extent *e = NULL;
	struct tdma_state *state;
	void *ptr;

	if (unlikely(!a || size > TDMA_SIZE_MAX))
		return alloc_slowly(a, size, 0, 0);
	state = &a->state;
	tdma_lock(&a->lock);
	if (likely(state->arena && !state->watched && tdma_within_limit(state, span)))
		e = tdma_arena_take(state->arena, span, TDMA_HEAP_UNIT, &dirty);
	if (unlikely(!e)) {
		tdma_unlock(&a->lock);
		return alloc_slowly(a, size, 0, 0);
	}
	tdma_large_init(e, size, false);
	tdma_count_allocation(state, span);
	ptr = (void *)e->offset;
	tdma_unlock(&a->lock);
	return ptr;
}

static inline __hot_inline void *alloc(struct tdma_allocator *a, size_t size, size_t align)
{
	void *ptr;

	if (unlikely(align & ~(size_t)TDMA_DEFAULT_ALIGN) &&
	    (align > TDMA_DEFAULT_ALIGN || align & (align - 1)))
		return alloc_slowly(a, size, align, 0);
	if (unlikely(size > TDMA_SMALL_MAX))
		return alloc_large(a, size);
	if (likely(tdma_cache_pop(a, tdma_class_of(size), size, &ptr)))
		return ptr;
	return alloc_slowly(a, size, 0, 0);
}

__cache_aligned void *tdma_alloc(struct tdma_allocator *a, size_t size, size_t align)
{
	return alloc(a, size, align);
}

void *tdma_alloc_flags(struct tdma_allocator *a, size_t size, size_t align, unsigned int flags)
{
	return flags ? alloc_slowly(a, size, align, flags) : alloc(a, size, align);
}

/* Signals get in only during the naps, so that none is missed. Faults cannot wait. */
static void hold_signals(sigset_t *usual)
{
	static const int faults[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t held;

	sigfillset(&held);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&held, faults[i]);
	pthread_sigmask(SIG_BLOCK, &held, usual);
}

/* It polls, as nothing announces a fence, or a free that makes no system call. */
void *tdma_alloc_wait(struct tdma_allocator *a, size_t size, size_t align, unsigned int flags,
		      int timeout_ms)
{
	struct tdma_request request = {
		.size = size, .align = align, .flags = flags, .will_wait = true,
	};
	struct tdma_pacer pacer = tdma_pacer_start(timeout_ms);
	void *ptr = serve(a, &request);
	sigset_t usual;
	int err = 0;

	if (ptr || !request.may_pass)
		return ptr;
	hold_signals(&usual);
	while (!ptr && request.may_pass && !err) {
		err = tdma_pacer_nap(&pacer, &usual);
		request.will_wait = !err;
		request.may_pass = false;
		ptr = serve(a, &request);
	}
	err = err ? -err : errno;
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (!ptr && !request.will_wait)
		tdma_fail(err, "the wait %s: %s", err == EINTR ? "was interrupted" : "ran out",
			  tdma_last_error());
	else if (!ptr)
		errno = err;
	return ptr;
}

static void *alloc_array(struct tdma_allocator *a, size_t count, size_t size, size_t align,
			 unsigned int flags)
{
	size_t bytes;

	if (!__builtin_mul_overflow(count, size, &bytes))
		return tdma_alloc_flags(a, bytes, align, flags);
	tdma_fail(EOVERFLOW, "%zu elements of %zu bytes are too large: their product overflows",
		  count, size);
	return NULL;
}

void *tdma_alloc_array(struct tdma_allocator *a, size_t count, size_t size, size_t align)
{
	return alloc_array(a, count, size, align, 0);
}

void *tdma_calloc(struct tdma_allocator *a, size_t count, size_t size)
{
	return alloc_array(a, count, size, 0, TDMA_ALLOC_ZERO);
}
