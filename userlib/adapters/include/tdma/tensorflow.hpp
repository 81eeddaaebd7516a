/* SPDX-License-Identifier: MIT */
/* Allocates TensorFlow's CPU tensors from a pool. Link -ltdma-tensorflow -ltdma, or preload it. */
#ifndef TDMA_TENSORFLOW_HPP
#define TDMA_TENSORFLOW_HPP

#include <mutex>
#include <unordered_map>

#include <tensorflow/core/framework/allocator.h>

#include <tdma/adapter.hpp>

namespace tdma {

/** TensorFlowAllocator - It must outlive every tensor that it has allocated. */
class TDMA_API TensorFlowAllocator : public tensorflow::Allocator, public Adapter {
public:
	using Adapter::Adapter;
	using tensorflow::Allocator::DeallocateRaw;

	std::string Name() override;
	void *AllocateRaw(size_t align, size_t size) override;
	void *AllocateRaw(size_t align, size_t size,
			  const tensorflow::AllocationAttributes &attributes) override;
	void DeallocateRaw(void *ptr) override;

	bool TracksAllocationSizes() const override;
	size_t RequestedSize(const void *ptr) const override;
	size_t AllocatedSize(const void *ptr) const override;
	/** AllocationId() - The result of tdma_buffer_id(), which is 0 for a spilled tensor. */
	int64_t AllocationId(const void *ptr) const override;

	std::optional<tensorflow::AllocatorStats> GetStats() override;
	bool ClearStats() override;
	tensorflow::AllocatorMemoryType GetMemoryType() const override;

private:
	void *spill_and_track(size_t align, size_t size);
	size_t spilled_size(const void *ptr) const;

	mutable std::mutex mutex_;
	std::unordered_map<const void *, size_t> spilled_sizes_;
};

/**
 * tensorflow_allocator() - The allocator that loading the library registers for the CPU.
 *
 * It is never destroyed, and spills if TDMA_SPILL is 1. If the pool cannot be opened, the process
 * prints the reason and exits: TensorFlow gives an allocator factory no way to report failure.
 */
TDMA_API TensorFlowAllocator &tensorflow_allocator();

} /* namespace tdma */

#endif /* TDMA_TENSORFLOW_HPP */
