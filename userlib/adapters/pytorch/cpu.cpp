// SPDX-License-Identifier: MIT
/* PyTorch's whole CPU allocator. The Python package compiles this for the PyTorch at hand. */
#include "common.hpp"

namespace {

class CpuAllocator : public tdma::TorchAllocator<c10::Allocator> {
public:
	c10::DataPtr allocate(size_t size) override
	{
		return allocate_or_spill(size, 0, *c10::GetDefaultCPUAllocator());
	}

	c10::DeleterFnPtr raw_deleter() const override { return tdma::free_tensor; }
};

} /* namespace */

/* @adapter must never go away. A later call changes where new tensors come from. */
extern "C" TDMA_API void tdma_torch_serve_cpu(tdma_adapter *adapter)
{
	static auto *allocator = new CpuAllocator;

	allocator->use(adapter);
	c10::SetCPUAllocator(allocator, 1);
}
