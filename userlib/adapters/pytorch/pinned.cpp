// SPDX-License-Identifier: MIT
/* An allocator for pinned tensors. The Python package compiles it for the installed PyTorch. */
#include <ATen/core/CachingHostAllocator.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <tdma/cuda.h>

#include "common.hpp"

namespace {

constexpr size_t PAGE = 4096;

class PinnedAllocator : public tdma::TorchAllocator<at::HostAllocator> {
public:
	/* @cuda is the allocator that this one replaces, if it replaces any. */
	explicit PinnedAllocator(at::HostAllocator *cuda) : cuda_(cuda) {}

	/* Tensors of a page or more are page-aligned, so that O_DIRECT can fill them. */
	c10::DataPtr allocate(size_t size) override
	{
		return allocate_or_spill(size, size < PAGE ? 0 : PAGE,
					 cuda_ ? *cuda_ : *c10::GetDefaultCPUAllocator());
	}

	/* Called after each asynchronous copy, where @ptr may point inside a tensor. */
	bool record_event(void *ptr, void *context, c10::Stream stream) override
	{
		if (!tdma_owns(nullptr, ptr))
			return cuda_ && cuda_->record_event(ptr, context, stream);
		TORCH_CHECK(!tdma_cuda_fence(ptr, stream.native_handle()), "tdma: ",
			    tdma_cuda_last_error());
		return true;
	}

	void empty_cache() override
	{
		tdma_trim(get());
		if (cuda_)
			cuda_->empty_cache();
	}

	at::HostStats get_stats() override
	{
		tdma_stats ours{};
		at::HostStats theirs;

		ours.size = sizeof(ours);
		tdma_get_stats(get(), &ours);
		theirs.active_requests.allocated = ours.allocations;
		theirs.active_bytes.current = ours.bytes_in_use;
		theirs.active_bytes.peak = ours.peak_bytes_in_use;
		theirs.allocated_bytes.current = ours.bytes_reserved;
		return theirs;
	}

	void reset_accumulated_stats() override { tdma_clear_stats(get()); }
	void reset_peak_stats() override { tdma_clear_stats(get()); }

private:
	at::HostAllocator *cuda_;
};

/* PyTorch pins memory only if there is an accelerator. This dummy one does nothing but pin. */
class Accelerator : public at::PrivateUse1HooksInterface {
public:
	bool isBuilt() const override { return true; }
	bool isAvailable() const override { return true; }
	bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
	bool isPinnedPtr(const void *ptr) const override { return tdma_owns(pinned.get(), ptr); }
	c10::Allocator *getPinnedMemoryAllocator() const override { return &pinned; }

	mutable PinnedAllocator pinned{ nullptr };
};

/* With a device, autograd would start a thread for it, and then refuse to run after a fork. */
class NoDevices : public c10::impl::NoOpDeviceGuardImpl<c10::kPrivateUse1> {
public:
	c10::DeviceIndex deviceCount() const noexcept override { return 0; }
};

} /* namespace */

/* @adapter must never be freed. A later call switches new tensors to another adapter. */
extern "C" TDMA_API void tdma_torch_serve_pinned(tdma_adapter *adapter)
{
	static auto *accelerator = new Accelerator;
	static const auto *guard = new NoDevices;

	accelerator->pinned.use(adapter);
	if (at::isPrivateUse1HooksRegistered())
		return;
	c10::impl::registerDeviceGuard(c10::kPrivateUse1, guard);
	at::RegisterPrivateUse1HooksInterface(accelerator);
}

/* The same for a CUDA GPU. The adapter's allocator must come from tdma_cuda_open(). */
extern "C" TDMA_API void tdma_torch_serve_cuda(tdma_adapter *adapter)
{
	static auto *allocator = new PinnedAllocator(at::getHostAllocator(c10::kCUDA));

	allocator->use(adapter);
	at::setHostAllocator(c10::kCUDA, allocator, 1);
}

/* Whether another extension has taken PrivateUse1, PyTorch's only slot for a custom device. */
extern "C" TDMA_API bool tdma_torch_slot_is_taken(void)
{
	return at::isPrivateUse1HooksRegistered() &&
	       !dynamic_cast<const Accelerator *>(&at::detail::getPrivateUse1Hooks());
}
