// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api/fork.h"
#include "arena/arena.h"
#include "base/error.h"
#include "base/sanitizer.h"
#include "core/fence.h"
#include "core/record.h"
#include "small/cache.h"

struct tdma_lock tdma_default_lock;
struct tdma_lock tdma_open_lock;
struct tdma_allocator *_Atomic tdma_allocators;

static struct tdma_allocator *default_allocator;
static bool survives_fork;

static void init_library(void)
{
	tdma_track_init();
	tdma_slab_init();
	tdma_caches_init();
	survives_fork = tdma_fork_init();
}

/* Before any lock is first taken, as a fork must find the handlers in place. */
static bool library_is_ready(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, init_library);
	return survives_fork;
}

void tdma_update_watched(struct tdma_allocator *a)
{
	struct tdma_state *state = &a->state;

	state->watched = state->config.debug || state->has_reporter || state->recorder ||
			 tdma_tracking;
	tdma_caches_review(a);
}

int tdma_attach_source(struct tdma_allocator *a, struct tdma_source *source)
{
	if (!source)
		return -errno;
	a->state.total = a->state.config.reserve ?: source->length;
	a->state.arena = tdma_arena_create(a, source);
	return a->state.arena ? 0 : tdma_fail_bookkeeping();
}

void tdma_drop_empty_inherited(struct tdma_allocator *a)
{
	for (struct tdma_arena **link = &a->state.inherited, *arena; (arena = *link);) {
		if (arena->heap.used_bytes) {
			link = &arena->next;
			continue;
		}
		*link = arena->next;
		tdma_arena_destroy(arena);
	}
}

static void destroy(struct tdma_allocator *a)
{
	tdma_caches_disown(a, false);
	tdma_drop_empty_inherited(a);
	if (a->state.arena)
		tdma_arena_destroy(a->state.arena);
	tdma_config_destroy(&a->state.config);
	a->state = (struct tdma_state){};
	store_release(&a->in_use, false);
}

void tdma_settle(struct tdma_allocator *a)
{
	const struct tdma_state *state = &a->state;

	tdma_caches_review(a);
	if (state->closed && tdma_is_empty(a) && !state->fences.count)
		destroy(a);
}

/* Under tdma_open_lock. */
static struct tdma_allocator *find_unused(void)
{
	struct tdma_allocator *fresh;

	tdma_for_each_allocator(a)
		if (!load_acquire(&a->in_use))
			return a;
	fresh = aligned_alloc(CACHE_LINE, sizeof(*fresh));
	if (fresh) {
		memset(fresh, 0, sizeof(*fresh));
		fresh->next = tdma_allocators;
		store_release(&tdma_allocators, fresh);
	}
	return fresh;
}

/* Under both locks. It takes @config over. */
static void init(struct tdma_allocator *a, const struct tdma_config *config)
{
	a->state = (struct tdma_state){
		.config = *config,
		.limit = config->limit ?: SIZE_MAX,
		.fences.end = &a->state.fences.first,
		.bookkeeping = sizeof(*a),
	};
	a->handles = 1;
	a->detached = false;
	a->in_use = true;
	tdma_update_watched(a);
}

/* Takes @config and @source over. Without a @source it opens the one that @config names. */
static struct tdma_allocator *create(struct tdma_config *config, struct tdma_source *source)
{
	struct tdma_allocator *a = NULL;
	int err;

	if (library_is_ready()) {
		tdma_lock(&tdma_open_lock);
		a = find_unused();
		if (a) {
			tdma_lock(&a->lock);
			init(a, config);
		}
		tdma_unlock(&tdma_open_lock);
	}
	if (!a) {
		tdma_config_destroy(config);
		if (source)
			source->ops->destroy(source);
		tdma_fail_bookkeeping();
		return NULL;
	}

	err = tdma_attach_source(a, source ?: tdma_config_open_source(config));
	if (!err && config->reserve)
		err = tdma_arena_reserve(a->state.arena, config->reserve);
	if (!err)
		err = tdma_record_from_environment(a);
	if (err)
		destroy(a);
	tdma_unlock(&a->lock);
	if (err)
		errno = -err;
	return err ? NULL : a;
}

struct tdma_allocator *tdma_open(const struct tdma_options *opts)
{
	struct tdma_config config;

	return tdma_config_init(&config, opts, true) ? NULL : create(&config, NULL);
}

struct tdma_allocator *tdma_open_source(const struct tdma_options *opts,
					struct tdma_source *source)
{
	struct tdma_config config;
	int err = tdma_config_init(&config, opts, false);

	if (!err)
		return create(&config, source);
	source->ops->destroy(source);
	errno = -err;
	return NULL;
}

static int trim(struct tdma_allocator *a)
{
	tdma_caches_stop(a);
	tdma_drop_empty_inherited(a);
	if (!a->state.arena)
		return 0;
	tdma_slab_drop_spares(a->state.arena);
	return tdma_arena_trim(a->state.arena);
}

int tdma_trim(struct tdma_allocator *a)
{
	int err;

	if (!a)
		return -EINVAL;
	tdma_fences_poll(a);
	tdma_lock(&a->lock);
	err = trim(a);
	tdma_unlock(&a->lock);
	return err;
}

void tdma_close(struct tdma_allocator *a)
{
	int saved = errno;

	if (!a || atomic_fetch_sub(&a->handles, 1) > 1)
		return;
	tdma_fences_poll(a);
	tdma_lock(&a->lock);
	a->state.closed = true;
	tdma_record_finish(a);
	trim(a);
	tdma_settle(a);
	tdma_unlock(&a->lock);
	errno = saved;
}

struct tdma_allocator *tdma_default(void)
{
	struct tdma_allocator *a;

	if (!library_is_ready()) {
		tdma_fail_bookkeeping();
		return NULL;
	}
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

	if (!library_is_ready())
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
