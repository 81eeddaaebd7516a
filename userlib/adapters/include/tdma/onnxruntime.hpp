/* SPDX-License-Identifier: MIT */
/* Allocates ONNX Runtime's tensors from a pool. Link with -ltdma -lonnxruntime. */
#ifndef TDMA_ONNXRUNTIME_HPP
#define TDMA_ONNXRUNTIME_HPP

#include <onnxruntime_cxx_api.h>

#include <tdma/adapter.hpp>

namespace tdma {

/** OnnxAllocator - It must outlive the Ort::Env, and every tensor that it has allocated. */
class OnnxAllocator : public OrtAllocator, public Adapter {
public:
	explicit OnnxAllocator(const tdma_options &options = {}, Spill spill = Spill::never)
		: OrtAllocator{}, Adapter(options, spill),
		  info_(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault))
	{
		version = ORT_API_VERSION;
		Alloc = allocate;
		Reserve = allocate;
		Free = deallocate;
		Info = describe;
	}

	/** serve() - Become @env's CPU allocator, and have sessions made with @options use it. */
	void serve(Ort::Env &env, Ort::SessionOptions &options)
	{
		/* Fails harmlessly if none is registered. Existing sessions keep the old one. */
		const Ort::Status ignored(Ort::GetApi().UnregisterAllocator(env, info_));

		Ort::ThrowOnError(Ort::GetApi().RegisterAllocator(env, this));
		options.AddConfigEntry("session.use_env_allocators", "1");
	}

private:
	/* Throws on failure: the runtime does not check for null, but does report exceptions. */
	static void *allocate(OrtAllocator *base, size_t size)
	{
		auto *self = static_cast<OnnxAllocator *>(base);
		void *ptr = self->from_pool(size, 0, 0);

		return detail::or_throw(ptr ? ptr : self->spill(size, 0));
	}

	static void deallocate(OrtAllocator *, void *ptr) noexcept
	{
		if (tdma_free(ptr))
			std::free(ptr);
	}

	static const OrtMemoryInfo *describe(const OrtAllocator *base) noexcept
	{
		return static_cast<const OnnxAllocator *>(base)->info_;
	}

	Ort::MemoryInfo info_;
};

/** use_for_onnxruntime() - Call serve() on a process-wide allocator that is never destroyed. */
inline OnnxAllocator &use_for_onnxruntime(Ort::Env &env, Ort::SessionOptions &options)
{
	static auto *allocator = new OnnxAllocator;

	allocator->serve(env, options);
	return *allocator;
}

} /* namespace tdma */

#endif /* TDMA_ONNXRUNTIME_HPP */
