// SPDX-License-Identifier: MIT
/* tdma_free(), with the fast paths for small and for large buffers. */
#include <errno.h>

#include "api/fence.h"
#include "core/trace.h"

/* Returns whether the buffer went to this thread's cache. */
static bool free_to_cache(struct tdma_allocator *a, const struct tdma_buffer *buffer)
{
	struct tdma_cache *cache;

	if (!buffer->slab || buffer->extra || buffer->store->arena.inherited)
		return false;
	tdma_caches_stop_if_due(&a->caches);
	cache = tdma_cache_start(&a->caches, buffer->slab->class);
	if (!cache)
		return false;
	tdma_cache_flush_if_full(cache, buffer->slab->class);
	return tdma_cache_push(tdma_map_leaf_of(buffer->start), buffer->slab, buffer->start);
}

static __out_of_line int free_any(void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock(ptr, &buffer);
	struct tdma_event event;
	bool must_poll;

	/* Report before freeing, or the next allocation of this address could be reported first. */
	if (a && a->state.instrumented && tdma_trace_event(&buffer, true, &event)) {
		tdma_allocator_unlock(a);
		tdma_report_event(a, &event);
		a = tdma_buffer_lock(ptr, &buffer);
	}
	if (!a)
		return ptr ? -EINVAL : 0;
	if (!free_to_cache(a, &buffer))
		tdma_buffer_free(&buffer);
	tdma_caches_stop_if_due(&a->caches);
	/* A closed allocator gets no other call in which to poll. */
	must_poll = a->state.closed && a->state.fences.count;
	tdma_destroy_if_unused(a);
	tdma_allocator_unlock(a);
	if (must_poll)
		tdma_poll_and_destroy_if_unused(a);
	return 0;
}

/* The thread's current cache may be another allocator's. */
static __out_of_line int free_small(void *ptr, struct tdma_map_leaf *leaf, struct tdma_slab *slab)
{
	uintptr_t addr = (uintptr_t)ptr;

	if (tdma_cache_switch(tdma_map_ledger(leaf, addr)) && tdma_cache_push(leaf, slab, addr))
		return 0;
	return free_any(ptr);
}

static inline bool is_plain_buffer(const struct tdma_extent *e, uintptr_t addr)
{
	return e && e->offset == addr && !e->data && load_relaxed(&e->use) == TDMA_USE_BUFFER &&
	       e->checksum == tdma_large_checksum(e);
}

static __out_of_line int free_large(void *ptr, struct tdma_map_leaf *leaf)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_allocator *a = tdma_allocator_of(tdma_map_ledger(leaf, addr));
	struct tdma_extent *e = NULL;
	struct tdma_arena *arena;

	if (unlikely(!a))
		return ptr ? -EINVAL : 0;
	tdma_allocator_lock(a);
	arena = tdma_map_arena(leaf, addr);
	if (likely(arena && tdma_store_of(arena) == a->state.store && !a->state.instrumented &&
		   !a->state.closed))
		e = tdma_map_large(leaf, addr);
	if (unlikely(!is_plain_buffer(e, addr))) {
		tdma_allocator_unlock(a);
		return free_any(ptr);
	}
	tdma_map_remove_large(addr);
	tdma_ledger_uncharge(&a->ledger, e->size);
	tdma_arena_put(arena, e, false);
	if (unlikely(tdma_slabs_are_sparse(arena, TDMA_SPARSE_RATIO)) && !a->caches.paused)
		tdma_caches_stop_if_due(&a->caches);
	tdma_allocator_unlock(a);
	return 0;
}

__cache_aligned int tdma_free(void *ptr)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);
	struct tdma_slab *slab;

	if (unlikely(!leaf))
		return ptr ? -EINVAL : 0;
	slab = tdma_map_page(leaf, addr);
	if (unlikely(!slab))
		return free_large(ptr, leaf);
	if (likely(tdma_cache_push(leaf, slab, addr)))
		return 0;
	return free_small(ptr, leaf, slab);
}
