// SPDX-License-Identifier: MIT
/* Queries about a pointer. */
#include "base/error.h"
#include "base/sanitizer.h"
#include "core/buffer.h"

static struct tdma_allocator *lock_or_fail(const void *ptr, struct tdma_buffer *buffer)
{
	struct tdma_allocator *a = tdma_buffer_lock(ptr, buffer);

	if (!a)
		tdma_fail_not_a_buffer(ptr);
	return a;
}

size_t tdma_requested_size(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = lock_or_fail(ptr, &buffer);

	if (!a)
		return 0;
	tdma_allocator_unlock(a);
	return buffer.requested;
}

size_t tdma_allocated_size(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = lock_or_fail(ptr, &buffer);
	size_t size;

	if (!a)
		return 0;
	size = tdma_buffer_allocated(&buffer);
	/* Now that the caller knows of the bytes beyond its request, it may use them. */
	tdma_mark_accessible(buffer.start, size);
	tdma_allocator_unlock(a);
	return size;
}

uint64_t tdma_buffer_id(const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = lock_or_fail(ptr, &buffer);
	uint64_t id;

	if (!a)
		return 0;
	id = tdma_buffer_assign_id(&buffer);
	tdma_allocator_unlock(a);
	if (!id)
		tdma_fail_bookkeeping();
	return id;
}

bool tdma_owns(const struct tdma_allocator *a, const void *ptr)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *owner = tdma_buffer_lock_around(ptr, &buffer);

	if (!owner)
		return false;
	tdma_allocator_unlock(owner);
	return !a || a == owner;
}

int tdma_find_buffer(const void *ptr, void **base, size_t *size)
{
	struct tdma_buffer buffer;
	struct tdma_allocator *a = tdma_buffer_lock_around(ptr, &buffer);

	if (!a)
		return tdma_fail_outside_buffers(ptr);
	tdma_allocator_unlock(a);
	if (base)
		*base = (void *)buffer.start;
	if (size)
		*size = buffer.requested;
	return 0;
}
