// SPDX-License-Identifier: MIT
/*
 * The fork handlers. In the child each arena becomes an inherited one, and an
 * allocator opens a source of its own when it is next asked for memory.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "api/fork.h"
#include "core/fence.h"
#include "core/record.h"
#include "small/cache.h"

#define LOCK_WAIT_MS 20

/* Up to but not including @end, which is NULL for all. */
static void unlock_all(const struct tdma_allocator *end)
{
	tdma_for_each_allocator(a) {
		if (a == end)
			break;
		tdma_unlock(&a->lock);
	}
	tdma_unlock(&tdma_open_lock);
	tdma_unlock(&tdma_default_lock);
}

/* One allocator's hook may be waiting for any other lock, so this backs off. */
static bool try_lock_all(void)
{
	tdma_lock(&tdma_default_lock);
	tdma_lock(&tdma_open_lock);
	tdma_for_each_allocator(a) {
		if (!tdma_lock_within(&a->lock, LOCK_WAIT_MS)) {
			unlock_all(a);
			tdma_lock(&a->lock);
			tdma_unlock(&a->lock);
			return false;
		}
	}
	return true;
}

/* A provider's memory forks as its own mapping does. */
static bool needs_snapshot(const struct tdma_state *state)
{
	const struct tdma_arena *arena = state->arena;

	return state->config.fork_copy && arena && arena->heap.used_bytes &&
	       arena->source->length && !arena->source->copy_on_fork;
}

/* From the first granule that is in use to the last. */
static struct tdma_grant used_range(const struct tdma_arena *arena)
{
	const struct tdma_extent *first = arena->heap.head.next, *last = arena->heap.tail.prev;
	uintptr_t start;

	while (first->kind != TDMA_EXTENT_USED)
		first = first->next;
	while (last->kind != TDMA_EXTENT_USED)
		last = last->prev;
	start = align_down(first->offset, GRANULE);
	return (struct tdma_grant){
		.base = (void *)start,
		.length = align_up(tdma_extent_end(last), GRANULE) - start,
	};
}

static void *take_snapshot(const struct tdma_arena *arena)
{
	struct tdma_grant range = used_range(arena);
	char *copy = tdma_window_reserve(range.length, GRANULE, 0);

	if (!copy)
		return NULL;
	if (mprotect(copy, range.length, PROT_READ | PROT_WRITE)) {
		munmap(copy, range.length);
		return NULL;
	}
	madvise(copy, range.length, MADV_HUGEPAGE);
	tdma_for_each_extent(e, &arena->heap)
		if (e->kind == TDMA_EXTENT_USED)
			tdma_track_copy_unseen(copy + (e->offset - (uintptr_t)range.base),
					       (void *)e->offset, e->size);
	return copy;
}

/* If there was no memory for a snapshot, the buffers fault: they must not be shared. */
static void install_snapshot(struct tdma_arena *arena)
{
	struct tdma_grant range = used_range(arena);
	void *window = (void *)arena->base;

	if (mmap(window, arena->source->length, PROT_NONE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED &&
	    mprotect(window, arena->source->length, PROT_NONE))
		munmap(window, arena->source->length);
	if (arena->snapshot)
		mremap(arena->snapshot, range.length, range.length, MREMAP_MAYMOVE | MREMAP_FIXED,
		       range.base);
}

static void before_fork(void)
{
	while (!try_lock_all())
		continue;
	tdma_for_each_allocator(a) {
		tdma_caches_stop(a);
		if (needs_snapshot(&a->state))
			a->state.arena->snapshot = take_snapshot(a->state.arena);
	}
}

static void in_parent(void)
{
	int saved = errno;

	tdma_for_each_allocator(a)
		if (needs_snapshot(&a->state) && a->state.arena->snapshot)
			munmap(a->state.arena->snapshot, used_range(a->state.arena).length);
	unlock_all(NULL);
	errno = saved;
}

static void inherit_arena(struct tdma_state *state)
{
	struct tdma_arena *arena = state->arena;

	if (needs_snapshot(state))
		install_snapshot(arena);
	if (arena->source->ops->disown)
		arena->source->ops->disown(arena->source);
	arena->inherited = true;
	arena->idle = NULL;
	arena->next = state->inherited;
	state->inherited = arena;
	state->arena = NULL;
}

static void inherit(struct tdma_allocator *a)
{
	struct tdma_config *config = &a->state.config;

	/* Threads that are no more may have held these. */
	a->poll_lock = (struct tdma_lock){};
	a->report_lock = (struct tdma_lock){};
	if (!a->in_use)
		return;

	tdma_caches_disown(a, true);
	if (a->state.arena)
		inherit_arena(&a->state);
	/* A reserve is there to be registered, and a driver's state is of no use in a child. */
	config->hooks = (struct tdma_hooks){};
	config->has_hooks = false;
	config->reserve = 0;
	tdma_record_forget(a);
	tdma_fences_forget(a);
	tdma_drop_empty_inherited(a);
	tdma_settle(a);
}

static void in_child(void)
{
	tdma_for_each_allocator(a)
		inherit(a);
	unlock_all(NULL);
}

bool tdma_fork_init(void)
{
	return !pthread_atfork(before_fork, in_parent, in_child);
}
