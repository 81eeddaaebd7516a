// SPDX-License-Identifier: MIT
/* Opening, trimming and closing an allocator, and the default one. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "api/fence.h"
#include "api/fork.h"
#include "api/open.h"
#include "arena/grow.h"
#include "base/error.h"
#include "core/explain.h"
#include "core/fence.h"
#include "core/record.h"
#include "core/remap.h"

static struct tdma_allocator *default_allocator;
static int init_error;

static void init_library_once(void)
{
	tdma_sanitizer_init();
	tdma_classes_init();
	tdma_cache_global_init();
	init_error = tdma_fork_init();
}

/* Must run before any lock is first taken, so that a fork finds its handlers installed. */
static int init_library(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, init_library_once);
	return init_error;
}

static int take_reserve(struct tdma_allocator *a, size_t size)
{
	struct tdma_store *store = a->state.store;
	size_t capacity = tdma_backend_capacity(store->arena.backend);
	int err;

	if (size > capacity) {
		tdma_record_too_large(store->arena.backend, size, GRANULE);
		return tdma_explain_too_large(size, GRANULE, capacity);
	}
	err = tdma_arena_reserve(&store->arena, size);
	return err > 0 ? tdma_explain(a, size, size, err) : err;
}

/* If *@backend is NULL, @opts choose one. Otherwise it is set to NULL once a store owns it. */
static int create(const struct tdma_options *opts, struct tdma_backend_handle **backend,
		  struct tdma_allocator **created)
{
	struct tdma_allocator *a;
	struct tdma_config config;
	int err = tdma_config_init(&config, opts, !*backend);

	if (err)
		return err;
	a = init_library() ? NULL : tdma_allocator_create_locked(&config);
	if (!a) {
		tdma_config_destroy(&config);
		return tdma_fail_bookkeeping();
	}

	err = *backend ? tdma_allocator_attach(a, *backend) : tdma_allocator_open_backend(a);
	if (!err) {
		*backend = NULL;
		err = config.reserve ? take_reserve(a, config.reserve) : 0;
	}
	if (!err)
		err = tdma_record_from_environment(a);
	if (err) {
		a->state.closed = true;
		tdma_destroy_if_unused(a);
	}
	tdma_allocator_unlock(a);
	*created = a;
	return err;
}

struct tdma_allocator *tdma_open_backend(const struct tdma_options *opts,
					 struct tdma_backend_handle *backend)
{
	struct tdma_allocator *a = NULL;
	int err = create(opts, &backend, &a);

	if (backend)
		backend->ops->destroy(backend);
	return err ? tdma_null_with_errno(err) : a;
}

struct tdma_allocator *tdma_open(const struct tdma_options *opts)
{
	return tdma_open_backend(opts, NULL);
}

static int trim(struct tdma_allocator *a)
{
	struct tdma_store *store = a->state.store;
	int err;

	tdma_caches_stop(&a->caches);
	tdma_destroy_empty_inherited(a);
	if (!store)
		return 0;
	err = tdma_store_trim(store);
	tdma_slabs_free_spares(&store->slabs);
	tdma_arena_shrink_bookkeeping(&store->arena);
	return err;
}

int tdma_trim(struct tdma_allocator *a)
{
	int err;

	if (!a)
		return tdma_fail_null("the allocator");
	tdma_poll_and_destroy_if_unused(a);
	tdma_allocator_lock(a);
	err = trim(a);
	if (a->state.store)
		tdma_remap_unused(&a->state.store->arena);
	tdma_allocator_unlock(a);
	return err ? tdma_fail(-err, "cannot give memory back: %s", strerror(-err)) : 0;
}

void tdma_close(struct tdma_allocator *a)
{
	int saved = errno;

	if (!a || atomic_fetch_sub(&a->handles, 1) > 1)
		return;
	tdma_fences_poll(a);
	tdma_allocator_lock(a);
	a->state.closed = true;
	tdma_update_fast_paths(a);
	tdma_record_finish(a);
	trim(a);
	tdma_destroy_if_unused(a);
	tdma_allocator_unlock(a);
	errno = saved;
}

struct tdma_allocator *tdma_default(void)
{
	struct tdma_allocator *a;

	if (init_library())
		return tdma_null_with_errno(tdma_fail_bookkeeping());
	tdma_lock(&tdma_default_lock);
	if (!default_allocator)
		default_allocator = tdma_open(NULL);
	a = default_allocator;
	if (a)
		a->handles++;
	tdma_unlock(&tdma_default_lock);
	return a;
}

void tdma_set_default(struct tdma_allocator *a)
{
	struct tdma_allocator *old;

	if (init_library())
		return;
	if (a)
		a->handles++;
	tdma_lock(&tdma_default_lock);
	old = default_allocator;
	default_allocator = a;
	tdma_unlock(&tdma_default_lock);
	tdma_close(old);
}

const char *tdma_name(const struct tdma_allocator *a)
{
	return a ? a->state.config.name : "";
}

const char *tdma_device(const struct tdma_allocator *a)
{
	return a ? a->state.config.device : NULL;
}

bool tdma_has_slack(const struct tdma_allocator *a)
{
	return a && a->state.config.slack;
}
