// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "core/allocator.h"

struct tdma_lock tdma_default_lock;
struct tdma_lock tdma_open_lock;
struct tdma_allocator *_Atomic tdma_allocators;

static struct tdma_allocator *get_unused(void)
{
	struct tdma_allocator *fresh;

	tdma_assert_held(&tdma_open_lock);
	tdma_for_each_allocator(a)
		if (!load_acquire(&a->in_use))
			return a;
	fresh = aligned_alloc(CACHE_LINE, sizeof(*fresh));
	if (fresh) {
		memset(fresh, 0, sizeof(*fresh));
		fresh->caches.ledger = &fresh->ledger;
		fresh->next = tdma_allocators;
		store_release(&tdma_allocators, fresh);
	}
	return fresh;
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
	tdma_caches_stop_if_due(&a->caches);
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
	return false;
}

void tdma_destroy_if_unused(struct tdma_allocator *a)
{
	tdma_assert_locked(a);
	if (!a->state.closed || has_buffers(a) || a->state.fences.count)
		return;
	tdma_caches_detach(&a->caches);
	tdma_destroy_empty_inherited(a);
	if (a->state.store)
		tdma_store_destroy(a->state.store);
	set_store(a, NULL);
	tdma_config_destroy(&a->state.config);
	a->state = (struct tdma_state){};
	store_release(&a->in_use, false);
}
