/* SPDX-License-Identifier: MIT */
/* What the adapters for ONNX Runtime and TensorFlow share. */
#ifndef TDMA_ADAPTER_HPP
#define TDMA_ADAPTER_HPP

#include <algorithm>
#include <cstdlib>

#include <tdma/adapter.h>
#include <tdma/tdma.hpp>

namespace tdma {

/** Spill - Whether what does not fit in the pool may go to ordinary memory. */
enum class Spill { never, when_full };

/** Adapter - An allocator of a runtime's own, for any thread. */
class Adapter {
public:
	/** Adapter() - As Allocator(), with TDMA_OPEN_FORK_COPY added. */
	explicit Adapter(const tdma_options &options = {}, Spill spill = Spill::never)
		: source_(copied_on_fork(options)),
		  adapter_{ source_.get(), spill == Spill::when_full, 0, 0 } {}

	Adapter(const Adapter &) = delete;
	Adapter &operator=(const Adapter &) = delete;

	/** get() - The allocator, for tdma_owns(), tdma_trim() and the like. */
	tdma_allocator *get() const noexcept { return source_.get(); }

	tdma_stats stats() const noexcept
	{
		tdma_stats result{};

		result.size = sizeof(result);
		tdma_get_stats(get(), &result);
		return result;
	}

	/** spills() - How many requests have gone to ordinary memory. */
	uint64_t spills() const noexcept
	{
		return __atomic_load_n(&adapter_.spills, __ATOMIC_RELAXED);
	}

	/** spilled_bytes() - Their sum, freed or not. */
	uint64_t spilled_bytes() const noexcept
	{
		return __atomic_load_n(&adapter_.spilled_bytes, __ATOMIC_RELAXED);
	}

protected:
	void *from_pool(size_t size, size_t align, unsigned int flags) noexcept
	{
		return tdma_adapter_alloc(&adapter_, size, align, flags);
	}

	/* For when from_pool() has just failed. The result is for free(); errno stays as it was. */
	void *spill(size_t size, size_t align) noexcept
	{
		const int err = errno;
		void *ptr = nullptr;

		if (tdma_adapter_may_spill(&adapter_) &&
		    posix_memalign(&ptr, std::max<size_t>(align, TDMA_DEFAULT_ALIGN),
				   tdma_adapter_pad(size)))
			ptr = nullptr;
		errno = err;
		return tdma_adapter_count_spill(&adapter_, ptr, size);
	}

private:
	static tdma_options copied_on_fork(tdma_options options) noexcept
	{
		options.flags |= TDMA_OPEN_FORK_COPY;
		return options;
	}

	Allocator source_;
	tdma_adapter adapter_;
};

} /* namespace tdma */

#endif /* TDMA_ADAPTER_HPP */
