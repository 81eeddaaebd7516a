// SPDX-License-Identifier: MIT
/*
 * The slow path: all that an allocation tries when the fast paths cannot serve it. Once the request
 * is within the limit, each step runs only if those before it found no memory. TDMA_ALLOC_NO_RETRY
 * leaves out steps 2, 4 and 5.
 *
 *   1. Use what the arena has.
 *   2. Poll the fences.
 *   3. Grow.
 *   4. Stop and flush every thread's cache. Each thread starts its own again when it needs it.
 *   5. Give all free memory back to the backend, so that it merges with the backend's own free
 *      ranges, and grow again.
 *   6. Explain the shortage.
 *   7. In tdma_alloc_wait(): sleep, and start again.
 */
#include <errno.h>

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
	if (request->span > room || (-start & (request->align - 1)) > room - request->span)
		return tdma_explain_too_large(request->size, request->align, room);
	return 0;
}

/* Cached blocks count against the limit, so that a cache hit needs no limit check. */
static int make_room_under_limit(struct tdma_allocator *a, const struct tdma_request *request)
{
	if (tdma_within_limit(&a->ledger, request->charge))
		return 0;
	tdma_caches_stop(&a->caches);
	return tdma_within_limit(&a->ledger, request->charge) ? 0 : TDMA_OVER_LIMIT;
}

/* Steps 1 to 5. It drops the lock while it polls. */
static int find_memory(struct tdma_allocator *a, struct tdma_request *request, bool will_wait,
		       struct tdma_buffer *buffer)
{
	unsigned int final_flags = will_wait ? TDMA_GRANT_QUIET : 0;
	int err = make_room_under_limit(a, request);

	if (err || !tdma_place(a, request, buffer))
		return err;
	if (request->flags & TDMA_ALLOC_NO_RETRY)
		return tdma_grow_and_place(a, request, final_flags, buffer);

	if (a->state.fences.count) {
		tdma_allocator_unlock(a);
		tdma_fences_poll(a);
		tdma_allocator_lock(a);
		err = make_room_under_limit(a, request);
		if (err)
			return err;
	}

	err = tdma_grow_and_place(a, request, TDMA_GRANT_QUIET, buffer);
	if (err <= 0)
		return err;

	tdma_caches_stop(&a->caches);
	if (!tdma_place(a, request, buffer))
		return 0;

	tdma_store_trim(a->state.store);
	return tdma_grow_and_place(a, request, final_flags, buffer);
}

static bool waiting_could_help(const struct tdma_allocator *a, const struct tdma_request *request,
			       enum tdma_shortage shortage)
{
	if (shortage == TDMA_OVER_LIMIT)
		return request->charge <= a->ledger.limit;
	return align_up(request->charge, GRANULE) <= tdma_usage_of(&a->state.store->arena).quota;
}

/* Steps 1 to 6. Returns a shortage only if @will_wait and a later try could succeed. */
static int try_once(struct tdma_allocator *a, struct tdma_request *request, bool will_wait,
		    void **ptr)
{
	struct tdma_buffer buffer;
	struct tdma_event event;
	bool report;
	int err;

	tdma_allocator_lock(a);
	err = a->state.store ? 0 : tdma_allocator_open_backend(a);
	if (!err)
		err = check_could_fit(&a->state.store->arena, request);
	if (!err)
		err = find_memory(a, request, will_wait, &buffer);
	if (err > 0) {
		int fatal = tdma_explain(a, request->size, request->span, err);

		if (!will_wait || !waiting_could_help(a, request, err))
			err = fatal;
	}
	report = !err && a->state.instrumented && tdma_trace_event(&buffer, false, &event);
	tdma_allocator_unlock(a);
	if (err)
		return err;

	tdma_mark_accessible(buffer.start, request->size);
	if (report)
		tdma_report_event(a, &event);
	*ptr = (void *)buffer.start;
	return 0;
}

int tdma_alloc_slow(struct tdma_allocator *a, struct tdma_request *request, void **ptr)
{
	return try_once(a, request, false, ptr);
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
	int err = try_once(a, request, true, ptr), sleep_err = 0;
	sigset_t old;

	if (err <= 0)
		return err;
	block_signals(&old);
	while (err > 0) {
		sleep_err = tdma_backoff_sleep(&backoff, &old);
		err = try_once(a, request, !sleep_err, ptr);
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!err || !sleep_err)
		return err;
	return tdma_fail(-sleep_err, "the wait %s: %s",
			 sleep_err == -EINTR ? "was interrupted" : "ran out", tdma_last_error());
}
