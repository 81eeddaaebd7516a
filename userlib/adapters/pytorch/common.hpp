/* SPDX-License-Identifier: MIT */
/* What PyTorch's CPU and pinned allocators share. */
#ifndef TDMA_PYTORCH_COMMON_HPP
#define TDMA_PYTORCH_COMMON_HPP

#include <atomic>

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
	c10::DataPtr allocate_or_spill(size_t size, size_t align, c10::Allocator &fallback)
	{
		tdma_adapter *adapter = adapter_;
		void *ptr = size ? tdma_adapter_alloc(adapter, size, align, 0) : nullptr;

		if (size && !ptr)
			return spill(adapter, size, fallback);
		c10::profiledCPUMemoryReporter().New(ptr, size);
		return { ptr, ptr, free_tensor, c10::Device(c10::kCPU) };
	}

private:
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
