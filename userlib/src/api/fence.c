// SPDX-License-Identifier: MIT
/* The calls that add fences and wait for them. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "api/fence.h"
#include "base/backoff.h"
#include "core/fence.h"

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

static int add(const void *ptr, const struct tdma_fence_condition *condition)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock_around(ptr, &buffer);
	bool poll;
	int err;

	if (!a)
		return -EINVAL;
	err = a->detached ? -ENODEV : tdma_fence_add(&buffer, condition);
	poll = !err && tdma_fences_poll_is_due(a);
	tdma_allocator_unlock(a);
	if (poll) {
		tdma_fences_try_poll(a);
		destroy_if_unused(a);
	}
	return err;
}

int tdma_add_fence(const void *ptr, bool (*done)(void *context), void *context)
{
	struct tdma_fence_condition condition = { .done = done, .context = context };

	return done ? add(ptr, &condition) : -EINVAL;
}

int tdma_add_fence_fd(const void *ptr, int fd)
{
	struct tdma_fence_condition condition = { .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	int err = condition.fd < 0 ? -errno : add(ptr, &condition);

	if (err && condition.fd >= 0)
		close(condition.fd);
	return err;
}

int tdma_synchronize(struct tdma_allocator *a, int timeout_ms)
{
	struct tdma_backoff backoff = tdma_backoff_start(timeout_ms);
	uint64_t last;

	if (!a)
		return -EINVAL;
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
			return -ENODEV;
		if (finished)
			return 0;
	} while (tdma_backoff_sleep(&backoff, NULL) != -ETIMEDOUT);
	return -ETIMEDOUT;
}

int tdma_detach(struct tdma_allocator *a)
{
	if (!a)
		return -EINVAL;
	/* Taking the lock waits for running hooks. The poll waits for fences, and drops them. */
	tdma_allocator_lock(a);
	a->detached = true;
	if (a->state.store)
		a->state.store->arena.hooks_detached = true;
	tdma_allocator_unlock(a);
	tdma_poll_and_destroy_if_unused(a);
	return 0;
}
