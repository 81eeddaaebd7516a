// SPDX-License-Identifier: MIT
/*
 * The fork handlers. In the child each store becomes an inherited one, and an
 * allocator opens a backend of its own when it is next asked for memory.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "api/fork.h"
#include "backend/window.h"
#include "core/fence.h"
#include "core/record.h"

#define LOCK_WAIT_MS 20

/* Unlocks the allocators before @end in the list, or all if it is NULL. */
static void unlock_all(const struct tdma_allocator *end)
{
	tdma_for_each_allocator(a) {
		if (a == end)
			break;
		tdma_allocator_unlock(a);
	}
	tdma_unlock(&tdma_open_lock);
	tdma_unlock(&tdma_default_lock);
}

/* A hook of one allocator may be waiting for another's lock, so back off after a while. */
static bool try_lock_all(void)
{
	tdma_lock(&tdma_default_lock);
	tdma_lock(&tdma_open_lock);
	tdma_for_each_allocator(a) {
		if (!tdma_lock_timeout(&a->ledger.lock, LOCK_WAIT_MS)) {
			unlock_all(a);
			tdma_allocator_lock(a);
			tdma_allocator_unlock(a);
			return false;
		}
	}
	return true;
}

/* A provider's memory is inherited however the caller mapped it. */
static bool needs_snapshot(const struct tdma_state *state)
{
	const struct tdma_arena *arena = state->store ? &state->store->arena : NULL;

	return state->config.fork_copy && arena && arena->heap.used_bytes &&
	       arena->backend->has_window && !arena->backend->copied_on_fork;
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
			tdma_copy_unchecked(copy + (e->offset - (uintptr_t)range.base),
					    (void *)e->offset, e->size);
	return copy;
}

/* If there was no memory for a snapshot, the buffers fault: they must not be shared. */
static void install_snapshot(struct tdma_store *store)
{
	const struct tdma_arena *arena = &store->arena;
	struct tdma_grant range = used_range(arena);
	void *window = (void *)arena->base;

	if (mmap(window, arena->backend->length, PROT_NONE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED &&
	    mprotect(window, arena->backend->length, PROT_NONE))
		munmap(window, arena->backend->length);
	if (store->snapshot)
		mremap(store->snapshot, range.length, range.length, MREMAP_MAYMOVE | MREMAP_FIXED,
		       range.base);
}

static void before_fork(void)
{
	while (!try_lock_all())
		continue;
	tdma_for_each_allocator(a) {
		tdma_caches_stop(&a->caches);
		if (needs_snapshot(&a->state))
			a->state.store->snapshot = take_snapshot(&a->state.store->arena);
	}
}

static void in_parent(void)
{
	int saved = errno;

	tdma_for_each_allocator(a)
		if (needs_snapshot(&a->state) && a->state.store->snapshot)
			munmap(a->state.store->snapshot,
			       used_range(&a->state.store->arena).length);
	unlock_all(NULL);
	errno = saved;
}

static void inherit(struct tdma_allocator *a)
{
	struct tdma_config *config = &a->state.config;

	/* Threads that exist only in the parent may have held these. */
	a->poll_lock = (struct tdma_lock){};
	a->report_lock = (struct tdma_lock){};
	tdma_cpu_heaps_reset_locks(&a->caches.cpu);
	if (!a->in_use)
		return;

	if (needs_snapshot(&a->state))
		install_snapshot(a->state.store);
	if (a->state.store)
		tdma_allocator_inherit_store(a);
	/* A driver's registrations do not work in a child, and a reserve exists for them. */
	config->hooks = (struct tdma_hooks){};
	config->has_hooks = false;
	config->reserve = 0;
	tdma_record_abandon(a);
	tdma_fences_finish_all(a);
	tdma_destroy_empty_inherited(a);
	tdma_destroy_if_unused(a);
}

static void in_child(void)
{
	tdma_for_each_allocator(a)
		inherit(a);
	unlock_all(NULL);
}

int tdma_fork_init(void)
{
	return -pthread_atfork(before_fork, in_parent, in_child);
}
