// SPDX-License-Identifier: MIT
/* The calls that make a buffer of a file: an existing one, or a new anonymous one. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "core/explain.h"
#include "core/fence.h"
#include "core/trace.h"

/* A forked child has no backend until it first needs one. */
static int check_backend(struct tdma_allocator *a)
{
	int err = a->state.store ? 0 : tdma_allocator_open_backend(a);

	if (!err && !a->state.store->arena.backend->ops->create_file)
		return tdma_fail(EOPNOTSUPP, "an allocator over a provider cannot use files");
	return err;
}

static void poll_unlocked(struct tdma_allocator *a)
{
	tdma_allocator_unlock(a);
	tdma_fences_poll(a);
	tdma_allocator_lock(a);
}

/* It may drop the lock, but not after it has found room. */
static int check_limit(struct tdma_allocator *a, size_t size)
{
	if (tdma_within_limit(&a->ledger, size))
		return 0;
	if (a->ledger.limit_counts_fenced)
		poll_unlocked(a);
	tdma_caches_stop(&a->caches);
	if (!tdma_within_limit(&a->ledger, size))
		return tdma_explain(a, size, size, TDMA_OVER_LIMIT);
	return 0;
}

static bool is_shortage(int err)
{
	return err == -ENOMEM || err == -ENOSPC || err == -EDQUOT || err == -EAGAIN ||
	       err == -EMFILE;
}

static size_t reserved_bytes(const struct tdma_allocator *a)
{
	return a->state.store->arena.heap.owned_bytes + a->state.imported_bytes;
}

/*
 * Gives up what the allocator holds and does not use: memory, registrations, and the descriptors
 * of finished fences. Returns whether there was any. It drops the lock.
 */
static bool make_room(struct tdma_allocator *a)
{
	size_t bytes = reserved_bytes(a), fences = a->state.fences.count;

	poll_unlocked(a);
	tdma_caches_stop(&a->caches);
	tdma_store_trim(a->state.store);
	return reserved_bytes(a) < bytes || a->state.fences.count < fences;
}

/* If the second try succeeds, the first must not leave its message. */
static int create_import(struct tdma_allocator *a, int fd, const struct tdma_file *file,
			 struct tdma_import **import)
{
	char *message = strdup(tdma_last_error());
	int err = message ? tdma_import_create(a, fd, file, import) : tdma_fail_bookkeeping();

	if (message && is_shortage(err) && make_room(a)) {
		tdma_fail(-err, "%s", message);
		err = check_limit(a, file->size) ?: tdma_import_create(a, fd, file, import);
	}
	free(message);
	return err;
}

static int import_file(struct tdma_allocator *a, int fd, struct tdma_buffer *buffer)
{
	struct tdma_import *import = NULL;
	struct tdma_file file;
	int err = tdma_file_describe(&file, a->state.store->arena.backend, fd) ?:
		  check_limit(a, file.size) ?: create_import(a, fd, &file, &import);

	if (!import)
		return err;
	*buffer = tdma_import_view(a, import);
	tdma_ledger_add_buffer(&a->ledger, buffer->span);
	return 0;
}

/* @buffer is the new one, unless there is an @err. */
static void *unlock_and_report(struct tdma_allocator *a, struct tdma_buffer *buffer, int err)
{
	struct tdma_event event;
	bool report = !err && a->state.instrumented && tdma_trace_event(buffer, false, &event);

	tdma_allocator_unlock(a);
	if (report)
		tdma_report_event(a, &event);
	return err ? tdma_null_with_errno(err) : (void *)buffer->start;
}

void *tdma_import(struct tdma_allocator *a, int fd, unsigned int flags)
{
	struct tdma_buffer buffer = {};

	if (!a)
		return tdma_null_with_errno(tdma_fail_null("the allocator"));
	if (flags) {
		tdma_fail(EOPNOTSUPP, "unknown import flags %#x", flags);
		return NULL;
	}
	tdma_allocator_lock(a);
	return unlock_and_report(a, &buffer, check_backend(a) ?: import_file(a, fd, &buffer));
}

/* Returns a descriptor. */
static int create_file(struct tdma_allocator *a, size_t size)
{
	struct tdma_backend_handle *backend = a->state.store->arena.backend;
	int fd;

	if (size > backend->length) {
		tdma_record_too_large(backend, size, GRANULE);
		return tdma_explain_too_large(size, GRANULE, backend->length);
	}
	fd = tdma_import_check_hooks(a, size, false) ?: check_limit(a, size);
	if (fd)
		return fd;
	fd = backend->ops->create_file(backend, size, TDMA_GRANT_QUIET);
	if (is_shortage(fd)) {
		make_room(a);
		fd = backend->ops->create_file(backend, size, 0);
	}
	return fd < 0 ? tdma_explain_file(backend, size, -fd) : fd;
}

static int alloc_shared(struct tdma_allocator *a, size_t size, int *fd, struct tdma_buffer *buffer)
{
	TDMA_DEFER_CANCEL;
	int new = check_backend(a) ?: create_file(a, size);
	int err = new < 0 ? new : import_file(a, new, buffer);

	if (!err)
		*fd = new;
	else if (new >= 0)
		close(new);
	return err;
}

void *tdma_alloc_shared(struct tdma_allocator *a, size_t size, int *fd)
{
	struct tdma_buffer buffer = {};

	if (!a || !fd)
		return tdma_null_with_errno(tdma_fail_null(a ? "fd" : "the allocator"));
	if (!size)
		return tdma_null_with_errno(tdma_fail(EINVAL, "a shared buffer cannot be empty"));
	tdma_allocator_lock(a);
	return unlock_and_report(a, &buffer, alloc_shared(a, size, fd, &buffer));
}

int tdma_set_read_only_hook(struct tdma_allocator *a,
			    int (*grant)(void *context, struct tdma_grant *grant))
{
	int err = 0;

	if (!a)
		return tdma_fail_null("the allocator");
	tdma_allocator_lock(a);
	if (a->state.config.hooks.grant)
		a->state.config.grant_read_only = grant;
	else
		err = tdma_fail(EINVAL, "the allocator has no grant hook");
	tdma_allocator_unlock(a);
	return err;
}
