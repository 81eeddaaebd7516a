/* SPDX-License-Identifier: MIT */
/*
 * The statistics of pinned memory, in PyTorch's terms. What it calls an active request is a live
 * tensor, and its allocations from the driver are our grants. Nothing here takes a lock, which a
 * forked child could find held.
 */
#ifndef TDMA_PYTORCH_STATISTICS_HPP
#define TDMA_PYTORCH_STATISTICS_HPP

#include <ATen/core/CachingHostAllocator.h>

#include "common.hpp"

namespace tdma {

/* A quantity that goes up and down: PyTorch's Stat, for any number of threads. */
class Gauge {
public:
	void increase(int64_t amount)
	{
		const int64_t now = current_ += amount;
		int64_t peak = peak_;

		added_ += amount;
		while (peak < now && !peak_.compare_exchange_weak(peak, now))
			;
	}

	void decrease(int64_t amount)
	{
		current_ -= amount;
		removed_ += amount;
	}

	void reset_peak() { peak_ = current_.load(); }
	void reset_totals() { added_ = removed_ = 0; }
	at::Stat read() const { return { current_, peak_, added_, removed_ }; }

private:
	std::atomic<int64_t> current_ = 0, peak_ = 0, added_ = 0, removed_ = 0;
};

/* The same for a quantity that libtdma counts, whose totals cannot be reset. */
class Totals {
public:
	void restart_at(uint64_t added, uint64_t removed)
	{
		added_before_ = added;
		removed_before_ = removed;
	}

	at::Stat read(uint64_t added, uint64_t removed, uint64_t peak) const
	{
		return { int64_t(added - removed), int64_t(peak), int64_t(added - added_before_),
			 int64_t(removed - removed_before_) };
	}

private:
	std::atomic<uint64_t> added_before_ = 0, removed_before_ = 0;
};

class PinnedStatistics {
public:
	void count_allocation(const void *ptr)
	{
		tensors_.increase(1);
		tensor_bytes_.increase(int64_t(tdma_allocated_size(ptr)));
	}

	void count_free(const void *ptr)
	{
		tensors_.decrease(1);
		tensor_bytes_.decrease(int64_t(tdma_allocated_size(ptr)));
	}

	void switch_allocator()
	{
		grants_.restart_at(0, 0);
		grant_bytes_.restart_at(0, 0);
	}

	void reset_totals(tdma_allocator *a)
	{
		const tdma_stats now = read_stats(a);

		tensors_.reset_totals();
		tensor_bytes_.reset_totals();
		grants_.restart_at(now.grants_made, now.grants_released);
		grant_bytes_.restart_at(now.bytes_granted, now.bytes_released);
	}

	void reset_peaks(tdma_allocator *a)
	{
		tensors_.reset_peak();
		tensor_bytes_.reset_peak();
		tdma_clear_stats(a);
	}

	/* A template, so that only the fields of this version of PyTorch are compiled. */
	template <class HostStats> HostStats added_to(HostStats stats, tdma_allocator *a) const
	{
		const tdma_stats now = read_stats(a);
		const at::Stat grants = grants_.read(now.grants_made, now.grants_released,
						     now.peak_grants);
		const at::Stat grant_bytes = grant_bytes_.read(now.bytes_granted,
							       now.bytes_released,
							       now.peak_bytes_granted);

		if constexpr (requires { stats.active_requests; }) {
			add(stats.active_requests, tensors_.read());
			add(stats.active_bytes, tensor_bytes_.read());
			add(stats.allocations, grants);
			add(stats.allocated_bytes, grant_bytes);
		} else {
			add(stats.allocation, tensors_.read());
			add(stats.allocated_bytes, tensor_bytes_.read());
			add(stats.segment, grants);
			add(stats.reserved_bytes, grant_bytes);
		}
		stats.num_host_alloc += grants.allocated;
		stats.num_host_free += grants.freed;
		return stats;
	}

private:
	static void add(at::Stat &sum, const at::Stat &part)
	{
		sum.current += part.current;
		sum.peak += part.peak;
		sum.allocated += part.allocated;
		sum.freed += part.freed;
	}

	Gauge tensors_, tensor_bytes_;
	Totals grants_, grant_bytes_;
};

} /* namespace tdma */

#endif /* TDMA_PYTORCH_STATISTICS_HPP */
