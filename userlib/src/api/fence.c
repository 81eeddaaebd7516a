// SPDX-License-Identifier: MIT
/* The calls that add fences and wait for them. */
#include <errno.h>

#include "api/fence.h"
#include "base/backoff.h"
#include "base/error.h"
#include "core/fence.h"

static int fail_detached(void)
{
	return tdma_fail(ENODEV, "the allocator's hooks and fences are detached");
}

static void destroy_if_unused(struct tdma_allocator *a)
{
	tdma_allocator_lock(a);
	tdma_destroy_if_unused(a);
	tdma_allocator_unlock(a);
}

void tdma_poll_and_destroy_if_unused(struct tdma_allocator *a)
{
	tdma_fences_poll(a);
	destroy_if_unused(a);
}

static int add_once(const void *ptr, const struct tdma_fence_condition *condition)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock_around(ptr, &buffer);
	bool sweep;
	int err;

	if (!a)
		return -EINVAL;
	err = a->detached ? -ENODEV : tdma_fence_add(&buffer, condition);
	sweep = !err && tdma_fences_sweep_is_due(a);
	tdma_allocator_unlock(a);
	if (sweep) {
		tdma_fences_try_poll(a);
		destroy_if_unused(a);
	} else if (err == -EMFILE) {
		/* Fences that have finished may still hold descriptors. */
		tdma_poll_and_destroy_if_unused(a);
	}
	return err;
}

static int add(const void *ptr, const struct tdma_fence_condition *condition)
{
	int err = add_once(ptr, condition);

	if (err == -EMFILE)
		err = add_once(ptr, condition);
	switch (err) {
	case 0:
		return 0;
	case -ENOMEM:
		return tdma_fail_bookkeeping();
	case -EINVAL:
		return tdma_fail(EINVAL, "cannot fence %p: it is in no live buffer", ptr);
	case -ENODEV:
		return fail_detached();
	default:
		errno = -err;
		return tdma_fail(-err, "cannot fence %p with descriptor %d: %m", ptr,
				 (int)condition->stream);
	}
}

static int add_callback(const void *ptr, const struct tdma_fence_condition *condition)
{
	if (!condition->done)
		return tdma_fail(EINVAL, "cannot fence %p: the callback is NULL", ptr);
	return add(ptr, condition);
}

int tdma_add_fence(const void *ptr, bool (*done)(void *context), void *context)
{
	struct tdma_fence_condition condition = { .done = done, .context = context };

	return add_callback(ptr, &condition);
}

int tdma_add_stream_fence(const void *ptr, uint64_t stream, bool (*done)(void *context),
			  void *context)
{
	struct tdma_fence_condition condition = {
		.done = done,
		.context = context,
		.ordered = true,
		.stream = stream,
	};

	return add_callback(ptr, &condition);
}

int tdma_add_fence_fd(const void *ptr, int fd)
{
	struct tdma_fence_condition condition = { .ordered = true, .stream = fd };

	return add(ptr, &condition);
}

/* The allocator of the live buffer around @ptr, if that has a fence. It is not locked. */
static struct tdma_allocator *fenced_by(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock_around(ptr, &buffer);
	bool fenced = a && tdma_buffer_is_fenced(&buffer);

	if (a)
		tdma_allocator_unlock(a);
	return fenced ? a : NULL;
}

bool tdma_is_fenced(const void *ptr)
{
	struct tdma_allocator *a = fenced_by(ptr);

	if (!a)
		return false;
	tdma_poll_and_destroy_if_unused(a);
	return fenced_by(ptr);
}

int tdma_synchronize(struct tdma_allocator *a, int timeout_ms)
{
	struct tdma_backoff backoff = tdma_backoff_start(timeout_ms);
	uint64_t last;

	if (!a)
		return tdma_fail_null("the allocator");
	tdma_allocator_lock(a);
	last = a->state.fences.last_serial;
	tdma_allocator_unlock(a);
	do {
		bool finished;

		tdma_poll_and_destroy_if_unused(a);
		tdma_allocator_lock(a);
		finished = tdma_fences_finished(a, last);
		tdma_allocator_unlock(a);
		if (a->detached)
			return fail_detached();
		if (finished)
			return 0;
	} while (tdma_backoff_sleep(&backoff, NULL) != -ETIMEDOUT);
	return tdma_fail(ETIMEDOUT, "a fence is still pending after %d ms", timeout_ms);
}

int tdma_detach(struct tdma_allocator *a)
{
	if (!a)
		return tdma_fail_null("the allocator");
	/* Taking the lock waits for running hooks. The poll waits for fences, and drops them. */
	tdma_allocator_lock(a);
	a->detached = true;
	if (a->state.store)
		tdma_arena_detach(&a->state.store->arena);
	tdma_allocator_unlock(a);
	tdma_poll_and_destroy_if_unused(a);
	return 0;
}
