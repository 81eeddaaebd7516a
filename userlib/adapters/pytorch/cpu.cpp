// SPDX-License-Identifier: MIT
/* An allocator for all CPU tensors. The Python package compiles it for the installed PyTorch. */
#include "common.hpp"

namespace {

class CpuAllocator : public tdma::TorchAllocator<c10::Allocator> {
public:
	c10::DataPtr allocate(size_t size) override
	{
		return allocate_or_spill(size, tdma::free_tensor, *c10::GetDefaultCPUAllocator());
	}

	c10::DeleterFnPtr raw_deleter() const override { return tdma::free_tensor; }
};

} /* namespace */

/* @adapter must never be freed. A later call switches new tensors to another adapter. */
extern "C" TDMA_API void tdma_torch_serve_cpu(tdma_adapter *adapter)
{
	static auto *allocator = new CpuAllocator;

	allocator->use(adapter);
	c10::SetCPUAllocator(allocator, 1);
}
