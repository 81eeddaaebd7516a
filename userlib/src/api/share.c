// SPDX-License-Identifier: MIT
/* The calls that let a device or another process reach a buffer. */
#include <errno.h>

#include "core/buffer.h"

int tdma_phys_addr(const void *ptr, uint64_t *phys, size_t *len)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = phys ? tdma_buffer_lock_around(ptr, &buffer) : NULL;
	struct tdma_backend_handle *backend;
	int err = -EOPNOTSUPP;

	if (!a)
		return -EINVAL;
	backend = buffer.store->arena.backend;
	if (backend->ops->phys && !buffer.store->arena.inherited)
		err = backend->ops->phys(backend, (uintptr_t)ptr - backend->base, phys);
	tdma_allocator_unlock(a);
	if (!err && len)
		*len = buffer.requested - min_size(buffer.requested, (uintptr_t)ptr - buffer.start);
	return err;
}

int tdma_find_grant(const void *ptr, struct tdma_grant *grant)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = grant ? tdma_buffer_lock_around(ptr, &buffer) : NULL;
	int err = -EOPNOTSUPP;

	if (!a)
		return -EINVAL;
	if (a->state.config.has_hooks || a->state.config.reserve) {
		*grant = *tdma_map_granule_of(buffer.start)->grant;
		err = 0;
	}
	tdma_allocator_unlock(a);
	return err;
}

/* Returns a descriptor. */
static int export(const struct tdma_buffer *buffer, unsigned int flags)
{
	struct tdma_backend_handle *backend = buffer->store->arena.backend;

	if (flags & ~TDMA_EXPORT_READ_ONLY)
		return -EOPNOTSUPP;
	if (!tdma_buffer_is_exclusive(buffer))
		return -EINVAL;
	if (!backend->ops->export || buffer->store->arena.reserve ||
	    buffer->store->arena.inherited)
		return -EOPNOTSUPP;
	return backend->ops->export(backend, buffer->start - backend->base, buffer->span,
				    flags & TDMA_EXPORT_READ_ONLY);
}

int tdma_export(const void *ptr, unsigned int flags, int *fd)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = fd ? tdma_buffer_lock(ptr, &buffer) : NULL;
	int ret;

	if (!a)
		return -EINVAL;
	ret = export(&buffer, flags);
	tdma_allocator_unlock(a);
	if (ret < 0)
		return ret;
	*fd = ret;
	return 0;
}
