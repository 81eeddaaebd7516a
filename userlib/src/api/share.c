// SPDX-License-Identifier: MIT
/* The calls that let a device or another process reach a buffer. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "core/buffer.h"

static bool is_in_pool(const struct tdma_buffer *buffer)
{
	if (buffer->import)
		return buffer->import->file.in_pool;
	return buffer->store->arena.backend->is_pool;
}

static int find_phys(const struct tdma_buffer *buffer, uintptr_t address, uint64_t *phys)
{
	const struct tdma_arena *arena = buffer->import ? NULL : &buffer->store->arena;
	int err;

	if (!is_in_pool(buffer))
		return tdma_fail(EOPNOTSUPP,
				 "only a pool's buffers have physical addresses, not the host backend's or a provider's");
	if (arena && arena->inherited)
		return tdma_fail(EOPNOTSUPP, "a buffer from before a fork has no physical address");
	if (arena)
		err = arena->backend->ops->phys(arena->backend, address - arena->base, phys);
	else
		err = tdma_holder_phys(&buffer->import->file.holder, address - buffer->start, phys);
	if (err == -EOPNOTSUPP)
		return tdma_fail(EOPNOTSUPP, "a scattered pool has no physical addresses");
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
	err = find_phys(&buffer, (uintptr_t)ptr, phys);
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

/* These three return a descriptor. */
static int explain_export(int fd)
{
	return fd < 0 ? tdma_fail(-fd, "cannot create a dma-buf: %s", strerror(-fd)) : fd;
}

static int export_file(const struct tdma_file *file, bool read_only)
{
	if (file->read_only && !read_only)
		return tdma_fail(EACCES, "a read-only import needs TDMA_EXPORT_READ_ONLY");
	return explain_export(tdma_holder_export(&file->holder, 0, tdma_file_span(file),
						 read_only));
}

static int export_buffer(const struct tdma_buffer *buffer, unsigned int flags)
{
	bool read_only = flags & TDMA_EXPORT_READ_ONLY;
	struct tdma_backend_handle *backend;

	if (flags & ~TDMA_EXPORT_READ_ONLY)
		return tdma_fail(EOPNOTSUPP, "unknown export flags %#x",
				 flags & ~TDMA_EXPORT_READ_ONLY);
	if (!buffer->import && !tdma_buffer_is_exclusive(buffer))
		return tdma_fail(EINVAL, "only a buffer with TDMA_ALLOC_EXCLUSIVE can be exported");
	if (!is_in_pool(buffer))
		return tdma_fail(EOPNOTSUPP, "only a pool's buffers can be exported");
	if (buffer->import)
		return export_file(&buffer->import->file, read_only);
	if (buffer->store->arena.reserve)
		return tdma_fail(EOPNOTSUPP, "a buffer in a reserve cannot be exported");
	if (buffer->store->arena.inherited)
		return tdma_fail(EOPNOTSUPP, "a buffer from before a fork cannot be exported");
	backend = buffer->store->arena.backend;
	return explain_export(backend->ops->export(backend, buffer->start - backend->base,
						   buffer->span, read_only));
}

int tdma_export(const void *ptr, unsigned int flags, int *fd)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = fd ? tdma_buffer_lock(ptr, &buffer) : NULL;
	int ret;

	if (!a)
		return fd ? tdma_fail_not_a_buffer(ptr) : tdma_fail_null("fd");
	ret = export_buffer(&buffer, flags);
	tdma_allocator_unlock(a);
	if (ret < 0)
		return ret;
	*fd = ret;
	return 0;
}
