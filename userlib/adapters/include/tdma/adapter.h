/* SPDX-License-Identifier: MIT */
/*
 * What all adapters share. An adapter makes an ML runtime allocate from libtdma. A few bytes of
 * slack behind each buffer can be read. If the pool is full it may spill: fall back to ordinary
 * memory, and count that it did.
 */
#ifndef TDMA_ADAPTER_H
#define TDMA_ADAPTER_H

#include <errno.h>

#include <tdma/tdma.h>

/* SIMD kernels read a little past a tensor's end, which raises SIGBUS if that is unmapped. */
#define TDMA_ADAPTER_SLACK 64

/**
 * struct tdma_adapter - An allocator that serves a runtime.
 * @allocator: opened with TDMA_OPEN_FORK_COPY, since runtimes expect malloc's behaviour, and
 *	with TDMA_OPEN_SLACK, or else every request is padded
 * @may_spill: whether a request that does not fit may fall back to ordinary memory
 * @spills: the number of requests that have spilled; read it atomically
 * @spilled_bytes: their total size, including those since freed; read it atomically
 */
struct tdma_adapter {
	struct tdma_allocator *allocator;
	bool may_spill;
	uint64_t spills;
	uint64_t spilled_bytes;
};

/** tdma_adapter_pad() - Add the slack, saturating at SIZE_MAX so that the allocation fails. */
static inline size_t tdma_adapter_pad(size_t size)
{
	return size > SIZE_MAX - TDMA_ADAPTER_SLACK ? SIZE_MAX : size + TDMA_ADAPTER_SLACK;
}

/** tdma_adapter_alloc() - Call tdma_alloc_flags() for a buffer with slack; its errnos apply. */
static inline void *tdma_adapter_alloc(struct tdma_adapter *adapter, size_t size, size_t align,
				       unsigned int flags)
{
	struct tdma_allocator *a = adapter->allocator;

	return tdma_alloc_flags(a, tdma_has_slack(a) ? size : tdma_adapter_pad(size), align, flags);
}

/** tdma_is_out_of_memory() - Whether an allocation's errno means a shortage, not a mistake. */
static inline bool tdma_is_out_of_memory(int err)
{
	return err == ENOMEM || err == ENOSPC || err == EDQUOT;
}

/** tdma_adapter_may_spill() - Whether the allocation that just failed may spill. Reads errno. */
static inline bool tdma_adapter_may_spill(const struct tdma_adapter *adapter)
{
	return adapter->may_spill && tdma_is_out_of_memory(errno);
}

/** tdma_adapter_count_spill() - Count a spill of @size bytes, unless @ptr is NULL. Return: @ptr. */
static inline void *tdma_adapter_count_spill(struct tdma_adapter *adapter, void *ptr, size_t size)
{
	if (ptr) {
		__atomic_fetch_add(&adapter->spills, 1, __ATOMIC_RELAXED);
		__atomic_fetch_add(&adapter->spilled_bytes, size, __ATOMIC_RELAXED);
	}
	return ptr;
}

#endif /* TDMA_ADAPTER_H */
