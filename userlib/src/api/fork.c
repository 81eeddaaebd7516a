// SPDX-License-Identifier: MIT
/*
 * The fork handlers. In the child each store becomes an inherited one, and an
 * allocator opens a backend of its own when it is next asked for memory.
 */
#include <errno.h>
#include <pthread.h>

#include "api/fork.h"
#include "core/fence.h"
#include "core/record.h"
#include "core/snapshot.h"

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

/* No hook or provider may run now: it could need another allocator, or a driver's fork lock. */
static void stop_caches(struct tdma_allocator *a)
{
	struct tdma_store *store = a->state.store;

	if (!store)
		return;
	store->arena.keeps_empty = true;
	tdma_caches_stop(&a->caches);
	store->arena.keeps_empty = false;
}

static void before_fork(void)
{
	while (!try_lock_all())
		continue;
	tdma_for_each_allocator(a)
		stop_caches(a);
	tdma_snapshots_prepare();
}

static void in_parent(void)
{
	int saved = errno;

	tdma_snapshots_wait();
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
	tdma_snapshots_take();
	tdma_for_each_allocator(a)
		inherit(a);
	unlock_all(NULL);
}

int tdma_fork_init(void)
{
	return -pthread_atfork(before_fork, in_parent, in_child);
}
