// SPDX-License-Identifier: MIT
/*
 * Fences are called with only poll_lock held, so they may free and allocate.
 * Their list changes under the allocator's lock. Anyone may add to its end, but
 * only the holder of poll_lock removes from it.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/buffer.h"
#include "core/fence.h"
#include "small/cache.h"

struct tdma_fence {
	struct tdma_fence *next;
	struct tdma_note *note;
	uint64_t serial;
	bool (*done)(void *context);	/* NULL for a descriptor */
	void *context;
	int fd;
	bool finished;
};

static bool is_done(const struct tdma_fence *fence)
{
	struct pollfd watched = { .fd = fence->fd, .events = POLLIN };

	if (fence->done)
		return fence->done(fence->context);
	/* After an error or a hang-up, too, nothing more will come. */
	return poll(&watched, 1, 0) > 0;
}

static void unlink_fence(struct tdma_state *state, struct tdma_fence **link)
{
	struct tdma_fence *fence = *link;

	*link = fence->next;
	if (!fence->next)
		state->fences.end = link;
	state->fences.count--;
	state->bookkeeping -= sizeof(*fence);
	if (!fence->done)
		close(fence->fd);
	free(fence);
}

static void finish(struct tdma_state *state, struct tdma_fence **link)
{
	struct tdma_note *note = (*link)->note;
	struct tdma_buffer buffer;

	unlink_fence(state, link);
	if (!--note->nr_fences && note->freed && tdma_buffer_find(note->start, &buffer)) {
		state->fenced -= tdma_buffer_allocated(&buffer);
		tdma_buffer_recycle(&buffer);
	}
}

static void reap(struct tdma_allocator *a)
{
	struct tdma_state *state = &a->state;

	for (struct tdma_fence **link = &state->fences.first; *link;) {
		if ((*link)->finished)
			finish(state, link);
		else if (a->detached)
			unlink_fence(state, link);
		else
			link = &(*link)->next;
	}
	state->fences.survivors = state->fences.count;
	tdma_settle(a);
}

/* Under poll_lock. */
static void poll_all(struct tdma_allocator *a)
{
	bool was_in_fence = tdma_thread.in_fence;
	struct tdma_fence *fence;
	size_t count;

	tdma_lock(&a->lock);
	fence = a->state.fences.first;
	count = a->state.fences.count;
	tdma_unlock(&a->lock);
	if (!count)
		return;

	tdma_thread.in_fence = true;
	for (; !a->detached; fence = fence->next) {
		fence->finished = is_done(fence);
		/* The last one's link may be changing. */
		if (!--count)
			break;
	}
	tdma_thread.in_fence = was_in_fence;

	tdma_lock(&a->lock);
	reap(a);
	tdma_unlock(&a->lock);
}

static void poll_unless_busy(struct tdma_allocator *a)
{
	if (tdma_trylock(&a->poll_lock)) {
		poll_all(a);
		tdma_unlock(&a->poll_lock);
	}
}

void tdma_fences_poll(struct tdma_allocator *a)
{
	/* A fence that calls the library must not wait for its own poll. */
	if (tdma_thread.in_fence) {
		poll_unless_busy(a);
		return;
	}
	tdma_lock(&a->poll_lock);
	poll_all(a);
	tdma_unlock(&a->poll_lock);
}

void tdma_fences_forget(struct tdma_allocator *a)
{
	while (a->state.fences.first)
		finish(&a->state, &a->state.fences.first);
	a->state.fences.survivors = 0;
}

static int attach(struct tdma_state *state, struct tdma_buffer *buffer,
		  const struct tdma_fence *model)
{
	struct tdma_fence *fence = tdma_buffer_note(buffer) ? malloc(sizeof(*fence)) : NULL;

	if (!fence)
		return -ENOMEM;
	*fence = *model;
	fence->note = buffer->note;
	fence->note->nr_fences++;
	fence->serial = ++state->fences.last_serial;
	*state->fences.end = fence;
	state->fences.end = &fence->next;
	state->fences.count++;
	state->bookkeeping += sizeof(*fence);
	return 0;
}

static int add(const void *ptr, const struct tdma_fence *model)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock_around(ptr, &buffer);
	bool due;
	int err;

	if (!a)
		return -EINVAL;
	err = a->detached ? -ENODEV : attach(&a->state, &buffer, model);
	/* Only when their number has doubled, which keeps the cost of adding one constant. */
	due = a->state.fences.count > 2 * a->state.fences.survivors;
	tdma_unlock(&a->lock);
	if (!err && due)
		poll_unless_busy(a);
	return err;
}

int tdma_add_fence(const void *ptr, bool (*done)(void *context), void *context)
{
	return done ? add(ptr, &(struct tdma_fence){ .done = done, .context = context }) : -EINVAL;
}

int tdma_add_fence_fd(const void *ptr, int fd)
{
	struct tdma_fence fence = { .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	int err = fence.fd < 0 ? -errno : add(ptr, &fence);

	if (err && fence.fd >= 0)
		close(fence.fd);
	return err;
}

/* The serial of the oldest fence that is pending, or else that of the next to come. */
static uint64_t oldest_serial(struct tdma_allocator *a, uint64_t *last)
{
	const struct tdma_fences *fences = &a->state.fences;
	uint64_t oldest;

	tdma_lock(&a->lock);
	oldest = fences->first ? fences->first->serial : fences->last_serial + 1;
	if (last)
		*last = fences->last_serial;
	tdma_unlock(&a->lock);
	return oldest;
}

int tdma_synchronize(struct tdma_allocator *a, int timeout_ms)
{
	struct tdma_pacer pacer = tdma_pacer_start(timeout_ms);
	uint64_t last;

	if (!a)
		return -EINVAL;
	oldest_serial(a, &last);
	do {
		bool all_done;

		tdma_fences_poll(a);
		all_done = oldest_serial(a, NULL) > last;
		if (a->detached)
			return -ENODEV;
		if (all_done)
			return 0;
	} while (tdma_pacer_nap(&pacer, NULL) != -ETIMEDOUT);
	return -ETIMEDOUT;
}

int tdma_detach(struct tdma_allocator *a)
{
	if (!a)
		return -EINVAL;
	/* Taking the lock waits for hooks, and polling waits for fences and drops them. */
	tdma_lock(&a->lock);
	a->detached = true;
	tdma_unlock(&a->lock);
	tdma_fences_poll(a);
	return 0;
}
