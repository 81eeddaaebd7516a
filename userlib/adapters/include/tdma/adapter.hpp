/* SPDX-License-Identifier: MIT */
/* What the adapters for ONNX Runtime and TensorFlow share. */
#ifndef TDMA_ADAPTER_HPP
#define TDMA_ADAPTER_HPP

#include <algorithm>
#include <cstdlib>

#include <tdma/adapter.h>
#include <tdma/tdma.hpp>

namespace tdma {

/** Spill - Whether a request that does not fit in the pool may fall back to ordinary memory. */
enum class Spill { never, when_full };

/** Adapter - A thread-safe allocator that is dedicated to one runtime. */
class Adapter {
public:
	/** Adapter() - Open an allocator with @options, TDMA_OPEN_FORK_COPY and TDMA_OPEN_SLACK. */
	explicit Adapter(const tdma_options &options = {}, Spill spill = Spill::never)
		: allocator_(for_runtime(options)),
		  adapter_{ allocator_.get(), spill == Spill::when_full, 0, 0 } {}

	Adapter(const Adapter &) = delete;
	Adapter &operator=(const Adapter &) = delete;

	/** get() - The allocator, for tdma_owns(), tdma_trim() and the like. */
	tdma_allocator *get() const noexcept { return allocator_.get(); }

	tdma_stats stats() const noexcept
	{
		tdma_stats result{};

		result.size = sizeof(result);
		tdma_get_stats(get(), &result);
		return result;
	}

	/** spills() - The number of requests that have fallen back to ordinary memory. */
	uint64_t spills() const noexcept
	{
		return __atomic_load_n(&adapter_.spills, __ATOMIC_RELAXED);
	}

	/** spilled_bytes() - The total size of those requests, including any since freed. */
	uint64_t spilled_bytes() const noexcept
	{
		return __atomic_load_n(&adapter_.spilled_bytes, __ATOMIC_RELAXED);
	}

protected:
	void *from_pool(size_t size, size_t align, unsigned int flags) noexcept
	{
		return tdma_adapter_alloc(&adapter_, size, align, flags);
	}

	/* Call right after from_pool() fails. Free the result with free(). Preserves errno. */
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
	static tdma_options for_runtime(tdma_options options) noexcept
	{
		options.flags |= TDMA_OPEN_FORK_COPY | TDMA_OPEN_SLACK;
		return options;
	}

	Allocator allocator_;
	tdma_adapter adapter_;
};

} /* namespace tdma */

#endif /* TDMA_ADAPTER_HPP */
