// SPDX-License-Identifier: MIT
/* tdma_free(), and its two fast paths. */
#include <errno.h>

#include "core/buffer.h"
#include "core/fence.h"
#include "core/report.h"
#include "small/cache.h"

/* Whether the buffer went to this thread's cache. */
static bool cache_block(struct tdma_allocator *a, const struct tdma_buffer *buffer)
{
	struct tdma_cache *cache;

	if (!buffer->slab || buffer->note || buffer->arena->inherited)
		return false;
	cache = tdma_cache_start(a, buffer->slab->class);
	if (!cache)
		return false;
	tdma_cache_make_room(a, cache, buffer->slab->class);
	return tdma_cache_push(tdma_map_own_leaf(buffer->start), buffer->slab, buffer->start);
}

static void retire(struct tdma_state *state, struct tdma_buffer *buffer)
{
	size_t allocated = tdma_buffer_allocated(buffer);

	state->taken -= allocated;
	if (buffer->note && buffer->note->nr_fences) {
		buffer->note->freed = true;
		state->fenced += allocated;
	} else {
		tdma_buffer_recycle(buffer);
	}
}

static __out_of_line int free_slowly(void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock(ptr, &buffer);
	struct tdma_event event;
	bool nobody_polls;

	/* While it is still live, or the address's next allocation could be reported first. */
	if (a && a->state.watched && tdma_witness(&buffer, true, &event)) {
		tdma_unlock(&a->lock);
		tdma_report(a, &event);
		a = tdma_buffer_lock(ptr, &buffer);
	}
	if (!a)
		return ptr ? -EINVAL : 0;
	if (!cache_block(a, &buffer))
		retire(&a->state, &buffer);
	nobody_polls = a->state.closed && a->state.fences.count;
	tdma_settle(a);
	tdma_unlock(&a->lock);
	if (nobody_polls)
		tdma_fences_poll(a);
	return 0;
}

static __out_of_line int free_small(void *ptr, struct tdma_map_leaf *leaf, struct tdma_slab *slab)
{
	uintptr_t addr = (uintptr_t)ptr;

	if (tdma_cache_switch(tdma_map_owner(leaf, addr)) &&
	    tdma_cache_push(leaf, slab, addr))
		return 0;
	return free_slowly(ptr);
}

static inline bool is_plain(const struct tdma_extent *e, uintptr_t addr)
{
	return e && e->offset == addr && !e->note && !e->exclusive &&
	       e->guard == tdma_extent_guard(e);
}

static __out_of_line int free_large(void *ptr, struct tdma_map_leaf *leaf)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_allocator *a = tdma_map_owner(leaf, addr);
	struct tdma_extent *e = NULL;
	struct tdma_state *state;

	if (unlikely(!a))
		return ptr ? -EINVAL : 0;
	state = &a->state;
	tdma_lock(&a->lock);
	if (likely(state->arena && tdma_map_arena(leaf, addr) == state->arena &&
		   !state->watched && !state->closed))
		e = tdma_map_large(leaf, addr);
	if (unlikely(!is_plain(e, addr))) {
		tdma_unlock(&a->lock);
		return free_slowly(ptr);
	}
	tdma_map_remove_large(addr);
	state->taken -= e->size;
	tdma_arena_put(state->arena, e, false);
	if (unlikely(tdma_slabs_exceed(state, TDMA_SCATTER)) && !state->scattered)
		tdma_caches_review(a);
	tdma_unlock(&a->lock);
	return 0;
}

__cache_aligned int tdma_free(void *ptr)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_map_leaf *leaf = tdma_map_leaf(addr);
	struct tdma_slab *slab;

	if (unlikely(!leaf))
		return ptr ? -EINVAL : 0;
	slab = tdma_map_slab(leaf, addr);
	if (unlikely(!slab))
		return free_large(ptr, leaf);
	if (likely(tdma_cache_push(leaf, slab, addr)))
		return 0;
	return free_small(ptr, leaf, slab);
}
