// SPDX-License-Identifier: MIT
/* Allocators for pinned tensors. The Python package compiles them for the installed PyTorch. */
#include <dlfcn.h>
#include <pthread.h>

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <torch/csrc/api/include/torch/version.h>

#include <tdma/cuda.h>

#include "graphs.hpp"
#include "no_devices.hpp"
#include "statistics.hpp"

#define TDMA_TORCH_IS_AT_LEAST(minor)	(TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= (minor))
#define TDMA_TORCH_ANNOUNCES_GRAPHS	TDMA_TORCH_IS_AT_LEAST(11)

namespace {

tdma::PinnedStatistics statistics;

void free_pinned(void *ptr)
{
	if (ptr)
		statistics.count_free(ptr);
	tdma::free_tensor(ptr);
}

/* As it stands, this serves a PyTorch that has no GPU. */
class PinnedAllocator : public tdma::TorchAllocator<at::HostAllocator> {
public:
	void use(tdma_adapter *adapter)
	{
		statistics.switch_allocator();
		TorchAllocator::use(adapter);
	}

	c10::DataPtr allocate(size_t size) override
	{
		return allocate_pinned(size, *c10::GetDefaultCPUAllocator());
	}

	bool record_event(void *, void *, c10::Stream) override { return false; }
	void empty_cache() override { tdma_trim(get()); }
	at::HostStats get_stats() override { return statistics.added_to(at::HostStats(), get()); }
	void reset_accumulated_stats() override { statistics.reset_totals(get()); }
	void reset_peak_stats() override { statistics.reset_peaks(get()); }

protected:
	static bool is_in_pool(const c10::DataPtr &data)
	{
		return data && data.get_deleter() == free_pinned;
	}

	c10::DataPtr allocate_pinned(size_t size, c10::Allocator &fallback)
	{
		c10::DataPtr data = allocate_or_spill(size, free_pinned, fallback);

		if (is_in_pool(data))
			statistics.count_allocation(data.get());
		return data;
	}
};

/*
 * Up to PyTorch 2.10, only CUDAStream::stream() gives a stream's handle. Its header needs the CUDA
 * toolkit, so it is called by its symbol. A CUDAStream has one member, the c10::Stream.
 */
[[maybe_unused]] void *handle_from_c10_cuda(const c10::Stream &stream)
{
	static void *library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
	static void *method = library ? dlsym(library, "_ZNK3c104cuda10CUDAStream6streamEv") :
					nullptr;

	TORCH_CHECK(method, "tdma: this PyTorch has no CUDAStream::stream() in libc10_cuda.so");
	return reinterpret_cast<void *(*)(const c10::Stream *)>(method)(&stream);
}

template <class Stream> void *native_handle(const Stream &stream)
{
	if constexpr (requires { stream.native_handle(); })
		return stream.native_handle();
	else
		return handle_from_c10_cuda(stream);
}

/* A forked child's allocator has no hooks, so its new memory would not be registered. */
std::atomic<bool> allocator_is_inherited;

/* PyTorch's own allocator keeps the tensors that it has, and takes those that spill. */
class CudaAllocator : public PinnedAllocator {
public:
	explicit CudaAllocator(at::HostAllocator &replaced) : replaced_(replaced)
	{
		pthread_atfork(nullptr, nullptr, [] { allocator_is_inherited = true; });
	}

	c10::DataPtr allocate(size_t size) override
	{
		if (allocator_is_inherited)
			return replaced_.allocate(size);

		c10::DataPtr data = allocate_pinned(size, replaced_);

		if (is_in_pool(data))
			graphs_.hold_allocated(data.get());
		return data;
	}

	/* Called after each asynchronous copy. @ptr may be anywhere in any buffer, or an import. */
	bool record_event(void *ptr, void *context, c10::Stream stream) override
	{
		if (!tdma_owns(nullptr, ptr))
			return replaced_.record_event(ptr, context, stream);

		const int err = tdma_cuda_fence(ptr, native_handle(stream));

		if (err == -EBUSY)
			graphs_.hold_used(ptr, stream);
		else
			TORCH_CHECK(!err, "tdma: ", tdma_cuda_last_error());
		return true;
	}

	void empty_cache() override
	{
		PinnedAllocator::empty_cache();
		replaced_.empty_cache();
	}

	at::HostStats get_stats() override
	{
		return statistics.added_to(replaced_.get_stats(), get());
	}

	void reset_accumulated_stats() override
	{
		PinnedAllocator::reset_accumulated_stats();
		replaced_.reset_accumulated_stats();
	}

	void reset_peak_stats() override
	{
		PinnedAllocator::reset_peak_stats();
		replaced_.reset_peak_stats();
	}

#if TDMA_TORCH_ANNOUNCES_GRAPHS
	void begin_allocate_to_pool(c10::MempoolId_t pool, tdma::Graphs::Filter filter) override
	{
		replaced_.begin_allocate_to_pool(pool, filter);
		graphs_.begin_capture(pool, std::move(filter));
	}

	void end_allocate_to_pool(c10::MempoolId_t pool) override
	{
		graphs_.end_capture(pool);
		replaced_.end_allocate_to_pool(pool);
	}

	void release_pool(c10::MempoolId_t pool) override
	{
		graphs_.destroy_graph(pool);
		replaced_.release_pool(pool);
	}
#endif

#if TDMA_TORCH_IS_AT_LEAST(14)
	/* Memory snapshots keep showing what the replaced allocator knows of. */
	void record_history(bool enabled, c10::CachingDeviceAllocator::CreateContextFn recorder,
			    size_t max_entries, c10::CachingDeviceAllocator::RecordContext when,
			    bool clear) override
	{
		replaced_.record_history(enabled, recorder, max_entries, when, clear);
	}

	bool is_history_enabled() const override { return replaced_.is_history_enabled(); }

	std::vector<at::HostSegmentInfo> get_segments() override
	{
		return replaced_.get_segments();
	}

	std::vector<c10::CachingDeviceAllocator::TraceEntry> get_traces() override
	{
		return replaced_.get_traces();
	}

	void record_external_register(void *ptr, size_t size) override
	{
		replaced_.record_external_register(ptr, size);
	}

	void record_external_unregister(void *ptr) override
	{
		replaced_.record_external_unregister(ptr);
	}
#endif

private:
	at::HostAllocator &replaced_;
	tdma::Graphs graphs_;
};

/* PyTorch pins memory only if there is an accelerator. This dummy one does nothing but pin. */
class Accelerator : public at::PrivateUse1HooksInterface {
public:
	bool isBuilt() const override { return true; }
	bool isAvailable() const override { return true; }
	bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
	bool isPinnedPtr(const void *ptr) const override { return tdma_owns(pinned.get(), ptr); }
	c10::Allocator *getPinnedMemoryAllocator() const override { return &pinned; }

	mutable PinnedAllocator pinned;
};

} /* namespace */

/* @adapter must never be freed. A later call switches new tensors to another adapter. */
extern "C" TDMA_API void tdma_torch_serve_pinned(tdma_adapter *adapter)
{
	static auto *accelerator = new Accelerator;

	accelerator->pinned.use(adapter);
	if (at::isPrivateUse1HooksRegistered())
		return;

	static const c10::impl::DeviceGuardImplRegistrar guard(c10::kPrivateUse1,
							       new tdma::NoDevices);

	at::setHostAllocator(c10::kPrivateUse1, &accelerator->pinned);
	at::RegisterPrivateUse1HooksInterface(accelerator);
}

/* The same for a CUDA GPU. The adapter's allocator must come from tdma_cuda_open(). */
extern "C" TDMA_API void tdma_torch_serve_cuda(tdma_adapter *adapter)
{
	static auto *allocator = new CudaAllocator(*at::getHostAllocator(c10::kCUDA));

	allocator->use(adapter);
	allocator_is_inherited = false;
	at::setHostAllocator(c10::kCUDA, allocator, 1);
}

/* Whether another extension has taken PrivateUse1, PyTorch's only slot for a custom device. */
extern "C" TDMA_API bool tdma_torch_slot_is_taken(void)
{
	return at::isPrivateUse1HooksRegistered() &&
	       !dynamic_cast<const Accelerator *>(&at::detail::getPrivateUse1Hooks());
}
