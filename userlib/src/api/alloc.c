// SPDX-License-Identifier: MIT
/* The calls that allocate, with the fast paths for small and for large buffers. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "core/slow_path.h"

/* For the requests that the inline fast path passes over, such as those with flags. */
static inline bool pop_cached(struct tdma_allocator *a, const struct tdma_request *request,
			      void **ptr)
{
	if (request->class == TDMA_LARGE)
		return false;
	tdma_cache_switch(&a->caches);
	return tdma_cache_pop(&a->ledger, request->class, request->size, ptr);
}

static void *zero_if_asked(void *ptr, const struct tdma_request *request)
{
	if (request->flags & TDMA_ALLOC_ZERO)
		memset(ptr, 0, min_size(request->dirty, request->size));
	return ptr;
}

static __out_of_line void *alloc_any(struct tdma_allocator *a, size_t size, size_t align,
				     unsigned int flags)
{
	struct tdma_request request;
	int err = tdma_request_init(&request, a, size, align, flags);
	void *ptr;

	if (!err && !pop_cached(a, &request, &ptr))
		err = tdma_alloc_slow(a, &request, &ptr);
	return err ? tdma_null_with_errno(err) : zero_if_asked(ptr, &request);
}

void *tdma_alloc_wait(struct tdma_allocator *a, size_t size, size_t align, unsigned int flags,
		      int timeout_ms)
{
	struct tdma_request request;
	int err = tdma_request_init(&request, a, size, align, flags);
	void *ptr;

	if (!err && !pop_cached(a, &request, &ptr))
		err = tdma_alloc_slow_wait(a, &request, timeout_ms, &ptr);
	return err ? tdma_null_with_errno(err) : zero_if_asked(ptr, &request);
}

/* Takes a large buffer from what the heap has, or returns NULL. It needs the lock. */
static inline __hot_inline struct tdma_extent *take_large(struct tdma_allocator *a, size_t size,
							  size_t align)
{
	size_t span = align_up(size, align), dirty;
	struct tdma_extent *e;

	if (unlikely(!a->state.store || a->state.instrumented ||
		     !tdma_within_limit(&a->ledger, span)))
		return NULL;
	e = tdma_arena_take_buffer(&a->state.store->arena, span, align, &dirty);
	if (likely(e)) {
		tdma_large_init(e, size, false);
		tdma_ledger_add_buffer(&a->ledger, tdma_large_charge(&a->state.store->arena, e));
	}
	return e;
}

static __out_of_line void *alloc_in_cpu_heap(struct tdma_allocator *a, size_t size, size_t align)
{
	void *ptr = tdma_cpu_heap_alloc(&a->caches.cpu, size, align);

	if (ptr)
		return ptr;
	tdma_allocator_lock(a);
	ptr = tdma_cpu_heap_grow_and_alloc(&a->caches.cpu, size, align, a->state.total_bytes);
	tdma_allocator_unlock(a);
	return ptr ?: alloc_any(a, size, align, 0);
}

/* The fast path for a large buffer that is aligned to at most a page. */
static __out_of_line void *alloc_large(struct tdma_allocator *a, size_t size, size_t align)
{
	struct tdma_extent *e;
	void *ptr;

	if (unlikely(!a || size > TDMA_SIZE_MAX))
		return alloc_any(a, size, align, 0);
	if (unlikely(tdma_cpu_heaps_active(&a->caches.cpu)) && size <= TDMA_CPU_HEAP_MAX)
		return alloc_in_cpu_heap(a, size, align);
	tdma_count_large_lock(a, tdma_lock(&a->ledger.lock));
	e = take_large(a, size, align);
	ptr = likely(e) ? (void *)e->offset : NULL;
	tdma_allocator_unlock(a);
	return likely(ptr) ? ptr : alloc_any(a, size, align, 0);
}

/* A size class that is a multiple of @align has all of its blocks aligned. */
static __out_of_line void *alloc_aligned(struct tdma_allocator *a, size_t size, size_t align)
{
	void *ptr;

	if (align > TDMA_MAP_PAGE || align & (align - 1) || !size)
		return alloc_any(a, size, align, 0);
	if (size > TDMA_SMALL_MAX)
		return alloc_large(a, size, max_size(align, TDMA_HEAP_UNIT));
	if (tdma_cache_pop(tdma_ledger_of(a), tdma_class_of(align_up(size, align)), size, &ptr))
		return ptr;
	return alloc_any(a, size, align, 0);
}

static inline __hot_inline void *alloc(struct tdma_allocator *a, size_t size, size_t align)
{
	void *ptr;

	if (unlikely(align & ~(size_t)TDMA_DEFAULT_ALIGN))
		return alloc_aligned(a, size, align);
	if (unlikely(size > TDMA_SMALL_MAX))
		return alloc_large(a, size, TDMA_HEAP_UNIT);
	if (likely(tdma_cache_pop(tdma_ledger_of(a), tdma_class_of(size), size, &ptr)))
		return ptr;
	return alloc_any(a, size, 0, 0);
}

__cache_aligned void *tdma_alloc(struct tdma_allocator *a, size_t size, size_t align)
{
	return alloc(a, size, align);
}

void *tdma_alloc_flags(struct tdma_allocator *a, size_t size, size_t align, unsigned int flags)
{
	return flags ? alloc_any(a, size, align, flags) : alloc(a, size, align);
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
