// SPDX-License-Identifier: MIT
/* The calls that let a device or another process reach a buffer. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "core/buffer.h"

static int find_phys(const struct tdma_arena *arena, uintptr_t address, uint64_t *phys)
{
	struct tdma_backend_handle *backend = arena->backend;
	int err;

	if (!backend->ops->phys)
		return tdma_fail(EOPNOTSUPP, "only a pool's buffers have physical addresses");
	if (arena->inherited)
		return tdma_fail(EOPNOTSUPP, "a buffer from before a fork has no physical address");
	err = backend->ops->phys(backend, address - backend->base, phys);
	if (err == -EPERM)
		return tdma_fail(EPERM,
				 "a physical address needs CAP_SYS_RAWIO, or the pool's unprivileged_phys");
	return err ? tdma_fail(-err, "cannot get a physical address: %s", strerror(-err)) : 0;
}

int tdma_phys_addr(const void *ptr, uint64_t *phys, size_t *len)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = phys ? tdma_buffer_lock_around(ptr, &buffer) : NULL;
	int err;

	if (!a)
		return phys ? tdma_fail_outside_buffers(ptr) : tdma_fail_null("phys");
	err = find_phys(&buffer.store->arena, (uintptr_t)ptr, phys);
	tdma_allocator_unlock(a);
	if (!err && len)
		*len = buffer.requested - min_size(buffer.requested, (uintptr_t)ptr - buffer.start);
	return err;
}

int tdma_find_grant(const void *ptr, struct tdma_grant *grant)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = grant ? tdma_buffer_lock_around(ptr, &buffer) : NULL;
	int err = 0;

	if (!a)
		return grant ? tdma_fail_outside_buffers(ptr) : tdma_fail_null("grant");
	if (a->state.config.has_hooks || a->state.config.reserve)
		*grant = *tdma_map_granule_of(buffer.start)->grant;
	else
		err = tdma_fail(EOPNOTSUPP, "the allocator has neither hooks nor a reserve");
	tdma_allocator_unlock(a);
	return err;
}

/* Returns a descriptor. */
static int export(const struct tdma_buffer *buffer, unsigned int flags)
{
	struct tdma_backend_handle *backend = buffer->store->arena.backend;
	int fd;

	if (flags & ~TDMA_EXPORT_READ_ONLY)
		return tdma_fail(EOPNOTSUPP, "unknown export flags %#x",
				 flags & ~TDMA_EXPORT_READ_ONLY);
	if (!tdma_buffer_is_exclusive(buffer))
		return tdma_fail(EINVAL, "only a buffer with TDMA_ALLOC_EXCLUSIVE can be exported");
	if (!backend->ops->export)
		return tdma_fail(EOPNOTSUPP, "only a pool's buffers can be exported");
	if (buffer->store->arena.reserve)
		return tdma_fail(EOPNOTSUPP, "a buffer in a reserve cannot be exported");
	if (buffer->store->arena.inherited)
		return tdma_fail(EOPNOTSUPP, "a buffer from before a fork cannot be exported");
	fd = backend->ops->export(backend, buffer->start - backend->base, buffer->span,
				  flags & TDMA_EXPORT_READ_ONLY);
	return fd < 0 ? tdma_fail(-fd, "cannot create a dma-buf: %s", strerror(-fd)) : fd;
}

int tdma_export(const void *ptr, unsigned int flags, int *fd)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = fd ? tdma_buffer_lock(ptr, &buffer) : NULL;
	int ret;

	if (!a)
		return fd ? tdma_fail_not_a_buffer(ptr) : tdma_fail_null("fd");
	ret = export(&buffer, flags);
	tdma_allocator_unlock(a);
	if (ret < 0)
		return ret;
	*fd = ret;
	return 0;
}
