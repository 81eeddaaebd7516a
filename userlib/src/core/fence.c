// SPDX-License-Identifier: MIT
/*
 * Callbacks run with only poll_lock held, so they may free and allocate. The list changes under the
 * allocator's lock. Any thread may append to it, but only the holder of poll_lock removes from it,
 * and so that thread can walk it without the allocator's lock.
 */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "core/fence.h"

struct tdma_fence {
	struct tdma_fence *next;
	struct tdma_buffer_extra *buffer;
	uint64_t serial;
	struct tdma_fence_condition condition;
	bool finished;
};

static __thread bool in_callback __initial_exec;

int tdma_fence_add(struct tdma_buffer *buffer, const struct tdma_fence_condition *condition)
{
	struct tdma_fences *fences = &buffer->allocator->state.fences;
	struct tdma_fence *fence;

	if (tdma_buffer_add_extra(buffer))
		return -ENOMEM;
	fence = tdma_ledger_new(&buffer->allocator->ledger, struct tdma_fence);
	if (!fence)
		return -ENOMEM;
	*fence = (struct tdma_fence){
		.buffer = buffer->extra,
		.serial = ++fences->last_serial,
		.condition = *condition,
	};
	buffer->extra->nr_fences++;
	*fences->end = fence;
	fences->end = &fence->next;
	fences->count++;
	return 0;
}

bool tdma_fences_poll_is_due(const struct tdma_allocator *a)
{
	tdma_assert_locked(a);
	return a->state.fences.count > 2 * a->state.fences.pending_at_last_poll;
}

bool tdma_fences_finished(const struct tdma_allocator *a, uint64_t serial)
{
	tdma_assert_locked(a);
	return !a->state.fences.first || a->state.fences.first->serial > serial;
}

static bool is_done(const struct tdma_fence_condition *condition)
{
	struct pollfd watched = { .fd = condition->fd, .events = POLLIN };

	if (condition->done)
		return condition->done(condition->context);
	/* An error or a hang-up counts too, since the descriptor will never become readable. */
	return poll(&watched, 1, 0) > 0;
}

/* This keeps the reference to the buffer, whose memory is then never used again. */
static void abandon(struct tdma_allocator *a, struct tdma_fence **link)
{
	struct tdma_fence *fence = *link;

	*link = fence->next;
	if (!fence->next)
		a->state.fences.end = link;
	a->state.fences.count--;
	if (!fence->condition.done)
		close(fence->condition.fd);
	tdma_ledger_free(&a->ledger, fence, sizeof(*fence));
}

static void finish(struct tdma_allocator *a, struct tdma_fence **link)
{
	tdma_buffer_put_fence((*link)->buffer);
	abandon(a, link);
}

static void remove_finished(struct tdma_allocator *a)
{
	struct tdma_fences *fences = &a->state.fences;

	tdma_assert_held(&a->poll_lock);
	tdma_assert_locked(a);
	for (struct tdma_fence **link = &fences->first; *link;) {
		if ((*link)->finished)
			finish(a, link);
		else if (a->detached)
			abandon(a, link);
		else
			link = &(*link)->next;
	}
	fences->pending_at_last_poll = fences->count;
}

static void poll_all(struct tdma_allocator *a)
{
	bool was_in_callback = in_callback;
	struct tdma_fence *fence;
	size_t count;

	tdma_allocator_lock(a);
	fence = a->state.fences.first;
	count = a->state.fences.count;
	tdma_allocator_unlock(a);
	if (!count)
		return;

	in_callback = true;
	for (; !a->detached; fence = fence->next) {
		fence->finished = is_done(&fence->condition);
		/* Do not read the last one's link: another thread may be appending to it. */
		if (!--count)
			break;
	}
	in_callback = was_in_callback;

	tdma_allocator_lock(a);
	remove_finished(a);
	tdma_caches_stop_if_due(&a->caches);
	tdma_allocator_unlock(a);
}

void tdma_fences_try_poll(struct tdma_allocator *a)
{
	if (tdma_trylock(&a->poll_lock)) {
		poll_all(a);
		tdma_unlock(&a->poll_lock);
	}
}

void tdma_fences_poll(struct tdma_allocator *a)
{
	/* A callback that calls the library must not wait for the poll that called it. */
	if (in_callback) {
		tdma_fences_try_poll(a);
		return;
	}
	tdma_lock(&a->poll_lock);
	poll_all(a);
	tdma_unlock(&a->poll_lock);
}

void tdma_fences_finish_all(struct tdma_allocator *a)
{
	tdma_assert_locked(a);
	while (a->state.fences.first)
		finish(a, &a->state.fences.first);
	a->state.fences.pending_at_last_poll = 0;
}
