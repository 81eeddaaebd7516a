// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "core/allocator.h"

struct tdma_lock tdma_default_lock;
struct tdma_lock tdma_open_lock;
struct tdma_allocator *_Atomic tdma_allocators;

/* A stack. Any thread may push, but only the holder of tdma_open_lock pops. */
static struct tdma_allocator *_Atomic unused;

static void push_unused(struct tdma_allocator *a)
{
	struct tdma_allocator *top = load_relaxed(&unused);

	do {
		a->next_unused = top;
	} while (!atomic_compare_exchange_weak(&unused, &top, a));
}

static struct tdma_allocator *get_unused(void)
{
	struct tdma_allocator *a = unused, *newest = tdma_allocators;

	tdma_assert_held(&tdma_open_lock);
	while (a)
		if (atomic_compare_exchange_weak(&unused, &a, a->next_unused))
			return a;
	a = aligned_alloc(CACHE_LINE, sizeof(*a));
	if (a) {
		memset(a, 0, sizeof(*a));
		a->caches.ledger = &a->ledger;
		a->caches.index = newest ? newest->caches.index + 1 : 0;
		a->next = newest;
		store_release(&tdma_allocators, a);
	}
	return a;
}

struct tdma_allocator *tdma_allocator_create_locked(const struct tdma_config *config)
{
	struct tdma_allocator *a;

	tdma_lock(&tdma_open_lock);
	a = get_unused();
	if (a) {
		tdma_allocator_lock(a);
		tdma_ledger_reset(&a->ledger, config->limit, config->limit_fenced);
		a->state.config = *config;
		a->handles = 1;
		a->detached = false;
		a->in_use = true;
		tdma_update_fast_paths(a);
	}
	tdma_unlock(&tdma_open_lock);
	return a;
}

static void set_store(struct tdma_allocator *a, struct tdma_store *store)
{
	tdma_assert_locked(a);
	a->state.store = store;
	a->caches.slabs = store ? &store->slabs : NULL;
}

int tdma_allocator_attach(struct tdma_allocator *a, struct tdma_backend_handle *backend)
{
	struct tdma_store *store;
	int err = tdma_store_create(&a->ledger, &a->state.config, backend, &store);

	if (err)
		return err;
	set_store(a, store);
	a->state.total_bytes = tdma_store_total(&a->state.config, backend);
	return 0;
}

int tdma_allocator_open_backend(struct tdma_allocator *a)
{
	struct tdma_backend_handle *backend;
	int err = tdma_config_open_backend(&a->state.config, &backend);

	if (err)
		return err;
	err = tdma_allocator_attach(a, backend);
	if (err)
		backend->ops->destroy(backend);
	return err;
}

void tdma_allocator_inherit_store(struct tdma_allocator *a)
{
	struct tdma_store *store = a->state.store;

	tdma_arena_inherit(&store->arena);
	store->next = a->state.inherited;
	a->state.inherited = store;
	set_store(a, NULL);
}

void tdma_update_fast_paths(struct tdma_allocator *a)
{
	struct tdma_state *state = &a->state;
	bool sees_every_call = state->config.debug || state->has_reporter || state->recorder;

	tdma_assert_locked(a);
	state->instrumented = sees_every_call || tdma_sanitizer_active;
	a->caches.enabled = !state->closed && !sees_every_call &&
			    (!tdma_sanitizer_active || TDMA_CACHES_MARK_BLOCKS);
	if (!a->caches.enabled)
		tdma_caches_stop(&a->caches);
}

void tdma_destroy_empty_inherited(struct tdma_allocator *a)
{
	tdma_assert_locked(a);
	for (struct tdma_store **link = &a->state.inherited, *store; (store = *link);) {
		if (store->arena.heap.used_bytes) {
			link = &store->next;
			continue;
		}
		*link = store->next;
		tdma_store_destroy(store);
	}
}

static bool has_buffers(const struct tdma_allocator *a)
{
	tdma_for_each_store(store, a)
		if (store->arena.heap.used_bytes)
			return true;
	return a->state.imports;
}

void tdma_destroy_if_unused(struct tdma_allocator *a)
{
	tdma_assert_locked(a);
	if (!a->state.closed || has_buffers(a) || a->state.fences.count)
		return;
	tdma_caches_stop(&a->caches);
	tdma_destroy_empty_inherited(a);
	if (a->state.store)
		tdma_store_destroy(a->state.store);
	set_store(a, NULL);
	tdma_config_destroy(&a->state.config);
	a->state = (struct tdma_state){};
	a->in_use = false;
	push_unused(a);
}
