// SPDX-License-Identifier: MIT
/* The allocator, and the factory that registers it when the library is loaded. */
#include <tdma/tensorflow.hpp>

#include <tensorflow/core/framework/allocator_registry.h>

namespace tdma {

using tensorflow::AllocationAttributes;
using tensorflow::AllocatorMemoryType;
using tensorflow::AllocatorStats;

std::string TensorFlowAllocator::Name()
{
	return "tdma";
}

void *TensorFlowAllocator::AllocateRaw(size_t align, size_t size)
{
	return AllocateRaw(align, size, AllocationAttributes());
}

void *TensorFlowAllocator::AllocateRaw(size_t align, size_t size,
				       const AllocationAttributes &attributes)
{
	/* A caller that turns retries off has a fallback, so fail fast and do not warn. */
	const bool must_succeed = attributes.retry_on_failure;
	void *ptr = from_pool(size, align, must_succeed ? 0 : TDMA_ALLOC_NO_RETRY);

	if (!ptr)
		ptr = spill_and_track(align, size);
	if (!ptr && must_succeed)
		LOG(WARNING) << "tdma: " << tdma_last_error();
	return ptr;
}

void *TensorFlowAllocator::spill_and_track(size_t align, size_t size)
{
	void *ptr = spill(size, align);

	if (ptr) {
		const std::lock_guard lock(mutex_);

		spilled_sizes_[ptr] = size;
	}
	return ptr;
}

void TensorFlowAllocator::DeallocateRaw(void *ptr)
{
	if (!tdma_free(ptr))
		return;

	const std::lock_guard lock(mutex_);

	CHECK(spilled_sizes_.erase(ptr)) << "tdma: " << ptr << " is not a live buffer";
	std::free(ptr);
}

size_t TensorFlowAllocator::spilled_size(const void *ptr) const
{
	const std::lock_guard lock(mutex_);
	const auto found = spilled_sizes_.find(ptr);

	return found == spilled_sizes_.end() ? 0 : found->second;
}

bool TensorFlowAllocator::TracksAllocationSizes() const
{
	return true;
}

size_t TensorFlowAllocator::RequestedSize(const void *ptr) const
{
	const size_t size = tdma_requested_size(ptr);

	return size ? size : spilled_size(ptr);
}

size_t TensorFlowAllocator::AllocatedSize(const void *ptr) const
{
	const size_t size = tdma_allocated_size(ptr);

	return size ? size : spilled_size(ptr);
}

int64_t TensorFlowAllocator::AllocationId(const void *ptr) const
{
	return tdma_buffer_id(ptr);
}

std::optional<AllocatorStats> TensorFlowAllocator::GetStats()
{
	const tdma_stats ours = stats();
	AllocatorStats theirs;

	theirs.num_allocs = ours.allocations;
	theirs.bytes_in_use = ours.bytes_in_use;
	theirs.peak_bytes_in_use = ours.peak_bytes_in_use;
	theirs.largest_alloc_size = ours.largest_allocation;
	theirs.largest_free_block_bytes = ours.largest_free_block;
	theirs.pool_bytes = ours.bytes_reserved;
	if (ours.bytes_limit || ours.bytes_total)
		theirs.bytes_limit = ours.bytes_limit ? ours.bytes_limit : ours.bytes_total;
	return theirs;
}

bool TensorFlowAllocator::ClearStats()
{
	return !tdma_clear_stats(get());
}

/* To TensorFlow, "pinned" means registered with its GPU runtime. */
AllocatorMemoryType TensorFlowAllocator::GetMemoryType() const
{
	return AllocatorMemoryType::kHostPageable;
}

namespace {

/* The factory with the highest priority wins. oneDNN's has 200. */
constexpr int PRIORITY = 300;

Spill spill_from_environment()
{
	const char *variable = std::getenv("TDMA_SPILL");
	const std::string value = variable ? variable : "";

	if (value != "1" && value != "0" && !value.empty())
		throw std::invalid_argument("TDMA_SPILL must be 0 or 1");
	return value == "1" ? Spill::when_full : Spill::never;
}

void warn_if_bypassed()
{
	const char *bfc = std::getenv("TF_CPU_ALLOCATOR_USE_BFC");

	if (bfc && (!std::strcmp(bfc, "1") || !strcasecmp(bfc, "true")))
		LOG(WARNING) << "tdma: with TF_CPU_ALLOCATOR_USE_BFC, sessions do not use the pool";
}

TensorFlowAllocator *open_or_exit()
{
	warn_if_bypassed();
	try {
		tdma_options options{};

		options.name = "tensorflow";
		return new TensorFlowAllocator(options, spill_from_environment());
	} catch (const std::exception &error) {
		std::fprintf(stderr, "tdma: %s\n", error.what());
		std::_Exit(EXIT_FAILURE);
	}
}

/* Supplies memory to one of TensorFlow's own allocators, such as BFC. */
class SubAllocator : public tensorflow::SubAllocator {
public:
	SubAllocator() : tensorflow::SubAllocator({}, {}) {}

	void *Alloc(size_t align, size_t size, size_t *received) override
	{
		*received = size;
		return tensorflow_allocator().AllocateRaw(align, size);
	}

	void Free(void *ptr, size_t) override { tensorflow_allocator().DeallocateRaw(ptr); }
	bool SupportsCoalescing() const override { return false; }

	AllocatorMemoryType GetMemoryType() const override
	{
		return tensorflow_allocator().GetMemoryType();
	}
};

/* The registry owns what these return, but never deletes it, as it is never destroyed itself. */
class Factory : public tensorflow::AllocatorFactory {
public:
	tensorflow::Allocator *CreateAllocator() override { return &tensorflow_allocator(); }
	tensorflow::SubAllocator *CreateSubAllocator(int) override { return new SubAllocator; }
};

const tensorflow::AllocatorFactoryRegistration registration(__FILE__, __LINE__, "tdma", PRIORITY,
							    new Factory);

} /* namespace */

TensorFlowAllocator &tensorflow_allocator()
{
	static TensorFlowAllocator *allocator = open_or_exit();

	return *allocator;
}

} /* namespace tdma */
