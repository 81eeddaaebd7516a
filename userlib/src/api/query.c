// SPDX-License-Identifier: MIT
/* Questions about a pointer. */
#include <errno.h>

#include "base/sanitizer.h"
#include "core/buffer.h"

size_t tdma_requested_size(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock(ptr, &buffer);

	if (!a)
		return 0;
	tdma_unlock(&a->lock);
	return buffer.requested;
}

size_t tdma_allocated_size(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock(ptr, &buffer);
	size_t size;

	if (!a)
		return 0;
	size = tdma_buffer_allocated(&buffer);
	/* Until now the caller could not know of the slack, so a checker guarded it. */
	tdma_track_show(buffer.start, size);
	tdma_unlock(&a->lock);
	return size;
}

uint64_t tdma_buffer_id(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock(ptr, &buffer);
	uint64_t id;

	if (!a)
		return 0;
	id = tdma_buffer_identify(&buffer);
	tdma_unlock(&a->lock);
	return id;
}

bool tdma_owns(const struct tdma_allocator *a, const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *owner = tdma_buffer_lock_around(ptr, &buffer);

	if (!owner)
		return false;
	tdma_unlock(&owner->lock);
	return !a || a == owner;
}

int tdma_find_buffer(const void *ptr, void **base, size_t *size)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock_around(ptr, &buffer);

	if (!a)
		return -EINVAL;
	tdma_unlock(&a->lock);
	if (base)
		*base = (void *)buffer.start;
	if (size)
		*size = buffer.requested;
	return 0;
}

int tdma_phys_addr(const void *ptr, uint64_t *phys, size_t *len)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = phys ? tdma_buffer_lock_around(ptr, &buffer) : NULL;
	struct tdma_source *source;
	int err = -EOPNOTSUPP;

	if (!a)
		return -EINVAL;
	source = buffer.arena->source;
	if (source->ops->phys && !buffer.arena->inherited)
		err = source->ops->phys(source, (uintptr_t)ptr - source->base, phys);
	tdma_unlock(&a->lock);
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
		*grant = *tdma_map_own_granule(buffer.start)->grant;
		err = 0;
	}
	tdma_unlock(&a->lock);
	return err;
}

/* Returns a descriptor. */
static int export(const struct tdma_buffer *buffer, unsigned int flags)
{
	struct tdma_source *source = buffer->arena->source;

	if (flags & ~TDMA_EXPORT_READ_ONLY)
		return -EOPNOTSUPP;
	if (!buffer->extent || !buffer->extent->exclusive)
		return -EINVAL;
	if (!source->ops->export || buffer->arena->reserve || buffer->arena->inherited)
		return -EOPNOTSUPP;
	return source->ops->export(source, buffer->start - source->base, buffer->span,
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
	tdma_unlock(&a->lock);
	if (ret < 0)
		return ret;
	*fd = ret;
	return 0;
}
