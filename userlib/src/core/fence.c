// SPDX-License-Identifier: MIT
/*
 * Callbacks run with only poll_lock held, so they may free and allocate. The lists change under the
 * allocator's lock. Any thread may add to them, but only the holder of poll_lock removes or
 * reorders, and so the fence that it polls stays where it is.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <search.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/ring.h"
#include "core/fence.h"

/* So few streams are swept whenever a sweep might help. */
#define FEW_STREAMS	16
/* Getting this much new memory costs more than a poll does. */
#define MIN_MISS_PRICE	(64 << 10)

struct tdma_fence {
	struct tdma_ring in_by_age;
	struct tdma_ring in_fronts;	/* zero until it is its stream's front */
	struct tdma_fence *next;	/* in its stream */
	struct tdma_buffer_extra *buffer;
	uint64_t serial;
	struct tdma_fence_condition condition;
	int fd;				/* a duplicate that its stream shares, or -1 */
	bool in_backs;
};

/* One thread's turn at polling. */
struct poller {
	struct tdma_allocator *a;
	uint64_t last_serial;		/* later fences are left alone, so that the turn ends */
	bool (*retry)(void *context);	/* NULL to sweep to the end */
	void *context;
	bool last_resort;		/* the allocation fails if @retry does */
	bool satisfied;			/* @retry has returned true */
};

static __thread bool in_callback __initial_exec;

static struct tdma_fence *oldest(const struct tdma_fences *fences)
{
	return container_of(fences->by_age, struct tdma_fence, in_by_age);
}

static struct tdma_fence *next_by_age(const struct tdma_fences *fences,
				      const struct tdma_fence *fence)
{
	struct tdma_ring *next = fence->in_by_age.next;

	return next == fences->by_age ? NULL : container_of(next, struct tdma_fence, in_by_age);
}

static struct tdma_fence *next_front(const struct tdma_fences *fences)
{
	return container_of(fences->fronts, struct tdma_fence, in_fronts);
}

static int compare_streams(const void *left, const void *right)
{
	const struct tdma_fence_condition *l = &((const struct tdma_fence *)left)->condition;
	const struct tdma_fence_condition *r = &((const struct tdma_fence *)right)->condition;

	if (l->stream != r->stream)
		return l->stream < r->stream ? -1 : 1;
	if (l->done != r->done)
		return (uintptr_t)l->done < (uintptr_t)r->done ? -1 : 1;
	return 0;
}

/* @last is the newest fence on the same descriptor number, or NULL. Returns -errno on failure. */
static int share_or_duplicate(int fd, const struct tdma_fence *last)
{
	TDMA_DEFER_CANCEL;

	if (last && tdma_is_same_file(fd, last->fd))
		return last->fd;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

/* Makes @fence the back of its named stream. Sets *@back to the fence that it follows, if any. */
static int join_stream(struct tdma_fences *fences, struct tdma_fence *fence,
		       struct tdma_fence **back)
{
	struct tdma_fence **slot = tsearch(fence, &fences->backs, compare_streams);
	struct tdma_fence *last;

	if (!slot)
		return -ENOMEM;
	last = *slot == fence ? NULL : *slot;
	if (!fence->condition.done) {
		fence->fd = share_or_duplicate((int)fence->condition.stream, last);
		if (fence->fd < 0 && !last)
			tdelete(fence, &fences->backs, compare_streams);
		if (fence->fd < 0)
			return fence->fd;
	}
	if (last) {
		last->in_backs = false;
		/* Otherwise the number has been reused, and its old stream gets no more fences. */
		if (last->fd == fence->fd)
			*back = last;
	}
	*slot = fence;
	fence->in_backs = true;
	return 0;
}

int tdma_fence_add(struct tdma_buffer *buffer, const struct tdma_fence_condition *condition)
{
	struct tdma_allocator *a = buffer->allocator;
	struct tdma_fences *fences = &a->state.fences;
	struct tdma_fence *fence, *back = NULL;
	int err;

	tdma_assert_locked(a);
	if (tdma_buffer_add_extra(buffer))
		return -ENOMEM;
	fence = tdma_ledger_new(&a->ledger, struct tdma_fence);
	if (!fence)
		return -ENOMEM;
	*fence = (struct tdma_fence){ .buffer = buffer->extra, .condition = *condition, .fd = -1 };
	err = condition->ordered ? join_stream(fences, fence, &back) : 0;
	if (err) {
		tdma_ledger_free(&a->ledger, fence, sizeof(*fence));
		return err;
	}

	if (back) {
		back->next = fence;
	} else {
		tdma_ring_append(&fences->fronts, &fence->in_fronts);
		fences->nr_streams++;
	}
	tdma_ring_append(&fences->by_age, &fence->in_by_age);
	if (!fences->frontier)
		fences->frontier = fence;
	fence->serial = ++fences->last_serial;
	fences->count++;
	if (!buffer->extra->nr_fences++)
		fences->credit += buffer->span;
	return 0;
}

/* This keeps the reference to the buffer, whose memory is then never used again. */
static void abandon(struct tdma_allocator *a, struct tdma_fence *front)
{
	struct tdma_fences *fences = &a->state.fences;

	tdma_assert_locked(a);
	if (front->next) {
		tdma_ring_insert_after(&front->in_fronts, &front->next->in_fronts);
	} else {
		if (front->in_backs)
			tdelete(front, &fences->backs, compare_streams);
		if (front->fd >= 0)
			close(front->fd);
		fences->nr_streams--;
	}
	if (fences->frontier && front->serial >= fences->frontier->serial)
		fences->frontier = next_by_age(fences, front);
	tdma_ring_remove(&fences->fronts, &front->in_fronts);
	tdma_ring_remove(&fences->by_age, &front->in_by_age);
	fences->count--;
	tdma_assert(fences->nr_streams <= fences->count && !fences->nr_streams == !fences->count);
	tdma_assert(fences->count || !(fences->by_age || fences->fronts || fences->backs));
	tdma_ledger_free(&a->ledger, front, sizeof(*front));
}

static void finish(struct tdma_allocator *a, struct tdma_fence *front)
{
	tdma_buffer_put_fence(front->buffer);
	abandon(a, front);
}

void tdma_fences_finish_all(struct tdma_allocator *a)
{
	TDMA_DEFER_CANCEL;

	tdma_assert_locked(a);
	while (a->state.fences.count)
		finish(a, oldest(&a->state.fences));
	a->state.fences = (struct tdma_fences){ .last_serial = a->state.fences.last_serial };
}

bool tdma_fences_finished(const struct tdma_allocator *a, uint64_t serial)
{
	tdma_assert_locked(a);
	return !a->state.fences.count || oldest(&a->state.fences)->serial > serial;
}

bool tdma_fences_sweep_is_due(struct tdma_allocator *a)
{
	struct tdma_fences *fences = &a->state.fences;

	tdma_assert_locked(a);
	if (!fences->calls_until_sweep)
		return fences->count;
	fences->calls_until_sweep--;
	return false;
}

bool tdma_fences_sweep_is_due_after_close(struct tdma_allocator *a)
{
	tdma_assert(a->state.closed);
	if (a->state.fences.nr_streams <= FEW_STREAMS || !a->ledger.allocated_bytes)
		return a->state.fences.count;
	return tdma_fences_sweep_is_due(a);
}

/* It drops the lock while it asks. */
static bool is_done(struct tdma_allocator *a, const struct tdma_fence *fence)
{
	const struct tdma_fence_condition *condition = &fence->condition;
	struct pollfd watched = { .fd = fence->fd, .events = POLLIN };
	bool was_in_callback = in_callback, done;

	tdma_assert_held(&a->poll_lock);
	tdma_allocator_unlock(a);
	in_callback = true;
	/* An error or a hang-up counts too, since the descriptor will never become readable. */
	done = condition->done ? condition->done(condition->context) : poll(&watched, 1, 0) > 0;
	in_callback = was_in_callback;
	tdma_allocator_lock(a);
	return done;
}

/* A fence that is not a front, or that this turn must leave alone, is not polled. */
static bool has_finished(const struct poller *p, const struct tdma_fence *fence)
{
	return !p->satisfied && !p->a->detached && fence->in_fronts.next &&
	       fence->serial <= p->last_serial && is_done(p->a, fence);
}

static void call_retry(struct poller *p)
{
	if (p->retry && !p->satisfied)
		p->satisfied = p->retry(p->context);
}

/*
 * Placement is tighter if all that have finished can merge first. But each poll drops the lock, and
 * lets other threads take what has been freed. A last resort cannot afford that.
 */
static void finish_likely(struct poller *p, struct tdma_fence *front)
{
	finish(p->a, front);
	if (p->last_resort)
		call_retry(p);
}

/*
 * Work mostly finishes in the order in which it was queued. So the likeliest fence is the oldest
 * or, if that is stuck, the frontier.
 */
static void poll_likeliest(struct poller *p)
{
	struct tdma_fences *fences = &p->a->state.fences;

	while (fences->count && has_finished(p, oldest(fences)))
		finish_likely(p, oldest(fences));
	while (fences->frontier && fences->frontier != oldest(fences) &&
	       has_finished(p, fences->frontier))
		finish_likely(p, fences->frontier);
	call_retry(p);
}

/*
 * Goes round the streams at most once, from where the last turn stopped, so that stuck ones are not
 * polled again before the others have been. Returns how many of the @allowed misses it has made.
 */
static size_t poll_streams(struct poller *p, size_t allowed)
{
	struct tdma_fences *fences = &p->a->state.fences;
	size_t left = fences->nr_streams, misses = 0;

	while (left && misses < allowed && !p->satisfied) {
		struct tdma_fence *front = next_front(fences);

		if (has_finished(p, front)) {
			left -= !front->next;
			finish(p->a, front);
			call_retry(p);
		} else {
			fences->fronts = fences->fronts->next;
			left--;
			misses++;
		}
	}
	return misses;
}

/* Takes poll_lock, which comes before the allocator's. It gives up on a busy one unless @wait. */
static bool start_turn(struct poller *p, bool wait)
{
	struct tdma_allocator *a = p->a;

	tdma_assert_locked(a);
	if (!tdma_trylock(&a->poll_lock)) {
		/* A callback that calls the library must not wait for the poll that called it. */
		if (!wait || in_callback)
			return false;
		tdma_allocator_unlock(a);
		tdma_lock(&a->poll_lock);
		tdma_allocator_lock(a);
		call_retry(p);
	}
	p->last_serial = a->state.fences.last_serial;
	return true;
}

static void end_turn(struct poller *p)
{
	struct tdma_allocator *a = p->a;

	while (a->detached && a->state.fences.count)
		abandon(a, oldest(&a->state.fences));
	tdma_unlock(&a->poll_lock);
}

/*
 * Each byte that is fenced, or that the heap is about to grow by, earns a byte of credit. At this
 * price a sweep is affordable once the credit is half of what the fences hold, or 64 KiB a stream
 * if that is more. That bounds both the misses for each byte and the growth that a sweep would have
 * saved.
 */
static void poll_streams_on_credit(struct poller *p)
{
	struct tdma_fences *fences = &p->a->state.fences;
	size_t streams = fences->nr_streams, misses;
	uint64_t price = max_size(p->a->ledger.fenced_bytes / 2 / streams, MIN_MISS_PRICE);

	if (fences->credit > price * streams)
		fences->credit = price * streams;
	misses = poll_streams(p, fences->credit / price);
	fences->credit -= misses * price;
}

static bool reclaim(struct poller *p)
{
	TDMA_DEFER_CANCEL;

	if (!start_turn(p, true))
		return false;
	poll_likeliest(p);
	if (!p->satisfied) {
		if (p->last_resort || p->a->state.fences.nr_streams <= FEW_STREAMS)
			poll_streams(p, SIZE_MAX);
		else
			poll_streams_on_credit(p);
		call_retry(p);
	}
	end_turn(p);
	return p->satisfied;
}

bool tdma_fences_reclaim_some(struct tdma_allocator *a, size_t span, bool (*retry)(void *context),
			      void *context)
{
	struct poller p = { .a = a, .retry = retry, .context = context };

	if (!a->state.fences.count)
		return false;
	a->state.fences.credit += max_size(span, GRANULE);
	return reclaim(&p);
}

bool tdma_fences_reclaim_all(struct tdma_allocator *a, bool (*retry)(void *context), void *context)
{
	struct poller p = { .a = a, .retry = retry, .context = context, .last_resort = true };

	return a->state.fences.count && reclaim(&p);
}

static void sweep(struct tdma_allocator *a, bool wait)
{
	TDMA_DEFER_CANCEL;
	struct poller p = { .a = a };

	tdma_allocator_lock(a);
	if (start_turn(&p, wait)) {
		poll_streams(&p, SIZE_MAX);
		a->state.fences.calls_until_sweep = a->state.fences.nr_streams;
		end_turn(&p);
	}
	tdma_allocator_unlock(a);
}

void tdma_fences_poll(struct tdma_allocator *a)
{
	sweep(a, true);
}

void tdma_fences_try_poll(struct tdma_allocator *a)
{
	sweep(a, false);
}
