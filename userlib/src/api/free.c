// SPDX-License-Identifier: MIT
/* tdma_free(), with the fast paths for small and for large buffers. */
#include "api/fence.h"
#include "base/error.h"
#include "core/fence.h"
#include "core/trace.h"

static int refuse(const void *ptr)
{
	return ptr ? tdma_fail_not_a_buffer(ptr) : 0;
}

/* Returns whether the buffer went to this thread's cache. */
static bool free_to_cache(struct tdma_allocator *a, const struct tdma_buffer *buffer)
{
	enum tdma_push_result result;
	struct tdma_cache *cache;

	if (!buffer->slab || buffer->extra || buffer->store->arena.inherited)
		return false;
	cache = tdma_cache_start(&a->caches, buffer->slab->class);
	if (!cache)
		return false;
	tdma_cache_flush_if_full(cache, buffer->slab->class);
	result = tdma_cache_push(tdma_map_leaf_of(buffer->start), buffer->slab, buffer->start);
	if (result == TDMA_PUSHED_ANCHOR)
		tdma_cache_anchor_freed(&a->caches, buffer->start);
	else if (result == TDMA_PUSHED)
		tdma_caches_flush_excess(&a->caches);
	return result != TDMA_NOT_PUSHED;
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
		return refuse(ptr);
	if (!free_to_cache(a, &buffer))
		tdma_buffer_free(&buffer);
	/* A closed allocator gets no other call in which to poll. */
	must_poll = a->state.closed && tdma_fences_sweep_is_due_after_close(a);
	tdma_destroy_if_unused(a);
	tdma_allocator_unlock(a);
	if (must_poll)
		tdma_poll_and_destroy_if_unused(a);
	return 0;
}

static __out_of_line int report_freed_anchor(uintptr_t addr)
{
	struct tdma_allocator *a = tdma_allocator_of(tdma_map_lock(addr));

	if (a) {
		tdma_cache_anchor_freed(&a->caches, addr);
		tdma_allocator_unlock(a);
	}
	return 0;
}

/* The thread's current cache may be another allocator's. */
static __out_of_line int free_small(void *ptr, struct tdma_map_leaf *leaf, struct tdma_slab *slab)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_allocator *a = tdma_allocator_of(tdma_map_ledger(leaf, addr));
	enum tdma_push_result result = TDMA_NOT_PUSHED;

	if (a && tdma_cache_switch(&a->caches))
		result = tdma_cache_push(leaf, slab, addr);
	if (result == TDMA_NOT_PUSHED)
		return free_any(ptr);
	return result == TDMA_PUSHED ? 0 : report_freed_anchor(addr);
}

static __out_of_line int free_in_cpu_heap(struct tdma_allocator *a, void *ptr,
					  struct tdma_map_leaf *leaf)
{
	bool now_sparse;

	if (!tdma_cpu_heaps_active(&a->caches.cpu) ||
	    !tdma_cpu_heap_free(&a->caches.cpu, leaf, (uintptr_t)ptr, &now_sparse))
		return free_any(ptr);
	if (now_sparse) {
		tdma_allocator_lock(a);
		tdma_cpu_heaps_dissolve_sparse(&a->caches.cpu);
		tdma_caches_flush_excess(&a->caches);
		tdma_allocator_unlock(a);
	}
	return 0;
}

static __out_of_line int free_large(void *ptr, struct tdma_map_leaf *leaf)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_allocator *a = tdma_allocator_of(tdma_map_ledger(leaf, addr));
	struct tdma_extent *e = NULL;
	struct tdma_arena *arena;

	if (unlikely(!a))
		return refuse(ptr);
	if (unlikely(tdma_is_borrowed(leaf, addr)))
		return free_in_cpu_heap(a, ptr, leaf);
	tdma_count_large_lock(a, tdma_lock(&a->ledger.lock));
	arena = tdma_map_arena(leaf, addr);
	if (likely(arena && tdma_store_of(arena) == a->state.store && !a->state.instrumented &&
		   !a->state.closed && !tdma_is_borrowed(leaf, addr)))
		e = tdma_map_large(leaf, addr);
	if (unlikely(!tdma_is_plain_buffer(e, addr))) {
		tdma_allocator_unlock(a);
		return free_any(ptr);
	}
	tdma_map_remove_large(addr);
	tdma_ledger_uncharge(&a->ledger, tdma_large_charge(arena, e));
	tdma_arena_put(arena, e, false);
	tdma_caches_flush_excess(&a->caches);
	tdma_allocator_unlock(a);
	return 0;
}

__cache_aligned int tdma_free(void *ptr)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);
	enum tdma_push_result result;
	struct tdma_slab *slab;

	if (unlikely(!leaf))
		return refuse(ptr);
	slab = tdma_map_page(leaf, addr);
	if (unlikely(!slab))
		return free_large(ptr, leaf);
	result = tdma_cache_push(leaf, slab, addr);
	if (likely(result == TDMA_PUSHED))
		return 0;
	return result == TDMA_NOT_PUSHED ? free_small(ptr, leaf, slab) : report_freed_anchor(addr);
}
