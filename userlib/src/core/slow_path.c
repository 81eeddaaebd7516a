// SPDX-License-Identifier: MIT
/*
 * The slow path: all that an allocation tries when the fast paths cannot serve it. Once the request
 * is within the limit, each step runs only if those before it found no memory. TDMA_ALLOC_NO_RETRY
 * leaves out steps 2, 4 and 5.
 *
 *   1. Use what the arena has.
 *   2. Poll some fences.
 *   3. Grow.
 *   4. Poll all fences, and then stop and flush every thread's cache. Each thread starts its own
 *      again when it needs it.
 *   5. Give all free memory back to the backend if that could help, and grow again.
 *   6. Explain the shortage.
 *   7. In tdma_alloc_wait(): sleep, and start again.
 *
 * The module records each request that it refuses, unless that is quiet. So all are quiet but the
 * one whose refusal makes the caller's call fail.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "arena/grant.h"
#include "arena/grow.h"
#include "arena/regrant.h"
#include "base/backoff.h"
#include "base/error.h"
#include "core/explain.h"
#include "core/fence.h"
#include "core/slow_path.h"
#include "core/trace.h"

/* Refuses a request that would not fit even in an empty arena. */
static int check_could_fit(const struct tdma_arena *arena, const struct tdma_request *request)
{
	const struct tdma_backend_handle *backend = arena->backend;
	const struct tdma_grant *reserve = arena->reserve;
	uintptr_t start = reserve ? (uintptr_t)reserve->base : arena->base;
	size_t room = reserve ? reserve->length : backend->has_window ? backend->length :
									TDMA_SIZE_MAX;

	if (request->align > backend->max_align)
		return tdma_fail(EINVAL, "no address here is aligned to %s; the most is %s",
				 TDMA_BYTES(request->align), TDMA_BYTES(backend->max_align));
	if (request->span <= room && (-start & (request->align - 1)) <= room - request->span)
		return 0;
	if (!reserve)
		tdma_record_too_large(arena->backend, request->span, request->align);
	return tdma_explain_too_large(request->size, request->align, room);
}

/* A waiter releases memory in vain once in this many tries, which is about a second. */
#define TRIES_PER_RELEASE 200

/* One allocation, over all of its tries. */
struct search {
	struct tdma_allocator *a;
	struct tdma_request *request;
	struct tdma_buffer buffer;
	int err;			/* of the last attempt to place it */
	bool will_wait;
	unsigned int tries;
	size_t kept_at_release;		/* the least that the arena kept, when that did not help */
};

static bool is_within_limit(void *context)
{
	const struct search *search = context;

	return tdma_within_limit(&search->a->ledger, search->request->charge);
}

/* Cached blocks count against the limit, so that a cache hit needs no limit check. */
static bool make_room_under_limit(struct search *search)
{
	if (!is_within_limit(search))
		tdma_caches_stop(&search->a->caches);
	return is_within_limit(search);
}

/* Where fenced bytes count too. Polling every fence comes last, as it costs the most. */
static void reclaim_under_limit(struct search *search)
{
	struct tdma_allocator *a = search->a;

	if (!tdma_fences_reclaim_some(a, search->request->span, is_within_limit, search) &&
	    !make_room_under_limit(search))
		tdma_fences_reclaim_all(a, is_within_limit, search);
}

/* Returns whether that ended the search. Other threads may have run since the last call. */
static bool try_place(void *context)
{
	struct search *search = context;

	search->err = TDMA_OVER_LIMIT;
	if (make_room_under_limit(search))
		search->err = tdma_place(search->a, search->request, &search->buffer);
	return search->err <= 0;
}

static int grow_and_place(struct search *search, unsigned int flags)
{
	if (!make_room_under_limit(search))
		return TDMA_OVER_LIMIT;
	return tdma_grow_and_place(search->a, search->request, flags, &search->buffer);
}

/* After a refusal, a small buffer may still fit in another thread's slab, or in a shorter one. */
static int grow_or_record(struct search *search)
{
	if (search->will_wait || search->request->class != TDMA_LARGE) {
		int err = grow_and_place(search, TDMA_GRANT_QUIET);

		if (err <= 0 || search->will_wait)
			return err;
	}
	return grow_and_place(search, 0);
}

/*
 * Steps 3 and 4, with fences pending. A fence that step 2 overlooked may hold the memory, and then
 * not even a hook's refusal should count, or leave its message.
 */
static int grow_or_poll_all(struct search *search)
{
	char *message = strdup(tdma_last_error());
	int err = grow_and_place(search, TDMA_GRANT_QUIET);

	if (err && tdma_fences_reclaim_all(search->a, try_place, search)) {
		if (err < 0 && !search->err && message)
			tdma_fail(-err, "%s", message);
		err = search->err;
	}
	free(message);
	return err;
}

/*
 * Step 5. What is released has to be granted and registered again, by whichever thread was using
 * it. So a waiter for whom it did not help tries again only when more could go, or after a while.
 */
static void release_if_it_helps(struct search *search, enum tdma_shortage shortage)
{
	struct tdma_arena *arena = &search->a->state.store->arena;
	const struct tdma_request *request = search->request;
	size_t kept = arena->whole_grants ? arena->heap.owned_bytes - arena->registry.empty_bytes :
					    arena->heap.used_bytes;

	if (search->will_wait && kept >= search->kept_at_release &&
	    search->tries % TRIES_PER_RELEASE)
		return;
	/* Idle granules are anyone's already, and only claiming them shows which are still ours. */
	if ((arena->offers_idle && !search->will_wait) ||
	    tdma_arena_release_could_help(arena, request->span, request->align, shortage)) {
		search->kept_at_release = min_size(search->kept_at_release, kept);
		tdma_arena_release_free(arena);
	}
}

/* Steps 1 to 5. It drops the lock while it polls. */
static int find_memory(struct search *search)
{
	bool retries = !(search->request->flags & TDMA_ALLOC_NO_RETRY);
	struct tdma_allocator *a = search->a;
	int err;

	if (a->state.store->arena.registry.consolidation_due) {
		/* Cached blocks would keep their grants out of it. */
		if (retries)
			tdma_caches_stop(&a->caches);
		tdma_arena_consolidate(&a->state.store->arena);
	}
	if (retries && a->ledger.limit_counts_fenced && !is_within_limit(search))
		reclaim_under_limit(search);
	if (try_place(search) || search->err == TDMA_OVER_LIMIT)
		return search->err;
	if (!retries)
		return grow_or_record(search);
	if (tdma_fences_reclaim_some(a, search->request->span, try_place, search))
		return search->err;

	err = a->state.fences.count ? grow_or_poll_all(search) :
				      grow_and_place(search, TDMA_GRANT_QUIET);
	if (err <= 0 || err == TDMA_OVER_LIMIT)
		return err;

	tdma_caches_stop(&a->caches);
	tdma_slabs_shrink(&a->state.store->slabs);
	if (try_place(search))
		return search->err;

	release_if_it_helps(search, err);
	return grow_or_record(search);
}

static bool waiting_could_help(const struct tdma_allocator *a, const struct tdma_request *request,
			       enum tdma_shortage shortage)
{
	const struct tdma_arena *arena = &a->state.store->arena;

	if (shortage == TDMA_OVER_LIMIT)
		return request->charge <= a->ledger.limit;
	return arena->reserve || align_up(request->charge + request->slack, GRANULE) <=
				 tdma_backend_quota(arena->backend, 0, NULL).smallest;
}

/* Steps 1 to 6. Returns a shortage only if @will_wait and a later try could succeed. */
static int try_once(struct search *search, bool will_wait, void **ptr)
{
	const struct tdma_request *request = search->request;
	struct tdma_allocator *a = search->a;
	struct tdma_event event;
	bool report;
	int err;

	search->will_wait = will_wait;
	search->tries++;
	tdma_allocator_lock(a);
	err = a->state.store ? 0 : tdma_allocator_open_backend(a);
	if (!err)
		err = check_could_fit(&a->state.store->arena, request);
	if (!err)
		err = find_memory(search);
	if (err > 0 && will_wait && !waiting_could_help(a, request, err)) {
		search->will_wait = false;
		err = find_memory(search);
	}
	if (err > 0 && !search->will_wait)
		err = tdma_explain(a, request->size, request->span, err);
	report = !err && a->state.instrumented && tdma_trace_event(&search->buffer, false, &event);
	tdma_allocator_unlock(a);
	if (err)
		return err;

	tdma_mark_accessible(search->buffer.start, request->size);
	if (report)
		tdma_report_event(a, &event);
	*ptr = (void *)search->buffer.start;
	return 0;
}

int tdma_alloc_slow(struct tdma_allocator *a, struct tdma_request *request, void **ptr)
{
	return try_once(&(struct search){ .a = a, .request = request }, false, ptr);
}

/* Signals get in only during the sleep, so that none is missed. Synchronous ones cannot wait. */
static void block_signals(sigset_t *old)
{
	static const int faults[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, old);
}

/* Step 7. It polls, since neither a fence nor a free by another process would wake it. */
int tdma_alloc_slow_wait(struct tdma_allocator *a, struct tdma_request *request, int timeout_ms,
			 void **ptr)
{
	struct tdma_backoff backoff = tdma_backoff_start(timeout_ms);
	struct search search = { .a = a, .request = request, .kept_at_release = SIZE_MAX };
	int err = try_once(&search, true, ptr), sleep_err = 0;
	sigset_t old;

	if (err <= 0)
		return err;
	block_signals(&old);
	while (err > 0) {
		sleep_err = tdma_backoff_sleep(&backoff, &old);
		err = try_once(&search, !sleep_err, ptr);
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!err || !sleep_err)
		return err;
	return tdma_fail(-sleep_err, "the wait %s: %s",
			 sleep_err == -EINTR ? "was interrupted" : "ran out", tdma_last_error());
}
