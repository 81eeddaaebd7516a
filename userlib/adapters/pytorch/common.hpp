/* SPDX-License-Identifier: MIT */
/* What PyTorch's CPU and pinned allocators share. */
#ifndef TDMA_PYTORCH_COMMON_HPP
#define TDMA_PYTORCH_COMMON_HPP

#include <atomic>
#include <chrono>

#include <unistd.h>

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <tdma/adapter.h>

namespace tdma {

/* @ptr may not be tdma's: it may have spilled, or be oneDNN's from the previous allocator. */
inline void free_tensor(void *ptr)
{
	if (!ptr)
		return;
	c10::profiledCPUMemoryReporter().Delete(ptr);
	if (tdma_free(ptr))
		c10::free_cpu(ptr);
}

inline tdma_stats read_stats(tdma_allocator *a)
{
	tdma_stats stats{};

	stats.size = sizeof(stats);
	tdma_get_stats(a, &stats);
	return stats;
}

/* Tensors of a page or more start on a page, so that O_DIRECT can fill them. */
inline size_t tensor_alignment(size_t size)
{
	static const size_t page = getpagesize();

	return size < page ? 0 : page;
}

/*
 * A program may run ahead of its GPU, so that only unfinished copies hold the memory. Each wait is
 * short, so that a request that does not fit once the fences are gone fails promptly.
 */
inline void *wait_for_fences(tdma_adapter *adapter, size_t size)
{
	constexpr std::chrono::seconds longest_wait(10);
	constexpr int step_ms = 100;
	const auto deadline = std::chrono::steady_clock::now() + longest_wait;
	const size_t align = tensor_alignment(size);
	tdma_allocator *a = adapter->allocator;
	const size_t padded = tdma_has_slack(a) ? size : tdma_adapter_pad(size);

	while (read_stats(a).bytes_fenced && std::chrono::steady_clock::now() < deadline) {
		void *ptr = tdma_alloc_wait(a, padded, align, 0, step_ms);

		if (ptr || (errno != ETIMEDOUT && errno != EINTR))
			return ptr;
	}
	/* Another thread may have just polled the last fence. If not, this sets the reason. */
	return tdma_adapter_alloc(adapter, size, align, 0);
}

/* Base is c10::Allocator, or a subclass. Never destroy one: tensors can be freed until exit. */
template <class Base> class TorchAllocator : public Base {
public:
	void use(tdma_adapter *adapter) { adapter_ = adapter; }
	tdma_allocator *get() const { return adapter_.load()->allocator; }

	void copy_data(void *to, const void *from, size_t size) const override
	{
		this->default_copy_data(to, from, size);
	}

protected:
	/* The result has @deleter unless it came from @fallback. */
	c10::DataPtr allocate_or_spill(size_t size, c10::DeleterFnPtr deleter,
				       c10::Allocator &fallback)
	{
		tdma_adapter *adapter = adapter_;
		void *ptr = size ? from_pool(adapter, size) : nullptr;

		if (size && !ptr)
			return spill(adapter, size, fallback);
		c10::profiledCPUMemoryReporter().New(ptr, size);
		return { ptr, ptr, deleter, c10::Device(c10::kCPU) };
	}

private:
	static void *from_pool(tdma_adapter *adapter, size_t size)
	{
		void *ptr = tdma_adapter_alloc(adapter, size, tensor_alignment(size), 0);

		if (ptr || adapter->may_spill || !tdma_is_out_of_memory(errno))
			return ptr;
		return wait_for_fences(adapter, size);
	}

	static c10::DataPtr spill(tdma_adapter *adapter, size_t size, c10::Allocator &fallback)
	{
		if (!tdma_adapter_may_spill(adapter)) {
			const bool full = tdma_is_out_of_memory(errno);

			TORCH_CHECK(full, "tdma: ", tdma_last_error());
			c10::profiledCPUMemoryReporter().OutOfMemory(size);
			TORCH_CHECK_WITH(OutOfMemoryError, false, "tdma: out of memory: ",
					 tdma_last_error());
		}

		c10::DataPtr spilled = fallback.allocate(size);

		tdma_adapter_count_spill(adapter, spilled.get(), size);
		return spilled;
	}

	std::atomic<tdma_adapter *> adapter_ = nullptr;
};

} /* namespace tdma */

#endif /* TDMA_PYTORCH_COMMON_HPP */
