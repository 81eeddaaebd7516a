/* SPDX-License-Identifier: MIT */
/*
 * Keeps pinned buffers from reuse while a CUDA graph refers to them. A graph records addresses, and
 * uses them again at each replay. PyTorch gives each graph a memory pool, which several may share,
 * and tells the allocator when a capture into it begins and ends and when a graph is destroyed. A
 * buffer that a capture allocates or uses gets a fence that completes with its pool's last graph.
 */
#ifndef TDMA_PYTORCH_GRAPHS_HPP
#define TDMA_PYTORCH_GRAPHS_HPP

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <tdma/tdma.h>

namespace tdma {

class Graphs {
public:
	/* c10::MempoolId_t, which not every version declares in the same header. */
	using PoolId = std::pair<unsigned long long, unsigned long long>;
	/* Whether a stream takes part in a capture. */
	using Filter = std::function<bool(c10::Stream)>;

	void begin_capture(PoolId id, Filter filter)
	{
		const std::lock_guard lock(mutex_);
		std::shared_ptr<Pool> &pool = pools_[id];

		if (!pool)
			pool = std::make_shared<Pool>();
		pool->graphs++;
		captures_[id] = { pool, std::move(filter) };
		capturing_ = true;
	}

	void end_capture(PoolId id)
	{
		const std::lock_guard lock(mutex_);

		captures_.erase(id);
		capturing_ = !captures_.empty();
		finish_unused_pools();
	}

	void destroy_graph(PoolId id)
	{
		const std::lock_guard lock(mutex_);
		const auto found = pools_.find(id);

		/* The graph may be older than this allocator. */
		if (found == pools_.end() || --found->second->graphs)
			return;
		unused_.push_back(found->second);
		pools_.erase(found);
		finish_unused_pools();
	}

	void hold_allocated(const void *ptr)
	{
		if (capturing_)
			hold(ptr, cuda().getStream(cuda().getDevice()));
	}

	/* @stream is capturing. If PyTorch did not announce that, it will not announce the end. */
	void hold_used(const void *ptr, c10::Stream stream)
	{
		if (!hold(ptr, stream))
			check(tdma_add_stream_fence(ptr, 0, [](void *) { return false; }, nullptr));
	}

private:
	struct Pool {
		int graphs = 0;
		std::set<c10::DeviceIndex> gpus;	/* those whose graphs hold a buffer */
		std::atomic<bool> finished = false;
	};

	struct Capture {
		std::shared_ptr<Pool> pool;
		Filter includes;
	};

	static const c10::impl::DeviceGuardImplInterface &cuda()
	{
		return *c10::impl::getDeviceGuardImpl(c10::kCUDA);
	}

	static void check(int err) { TORCH_CHECK(!err, "tdma: ", tdma_last_error()); }

	static bool pool_is_finished(void *context)
	{
		auto *pool = static_cast<std::shared_ptr<Pool> *>(context);
		const bool finished = (*pool)->finished;

		if (finished)
			delete pool;
		return finished;
	}

	/* Returns false if @stream is in none of the captures. */
	bool hold(const void *ptr, c10::Stream stream)
	{
		const std::lock_guard lock(mutex_);

		for (const auto &entry : captures_) {
			const Capture &capture = entry.second;

			if (!capture.includes(stream))
				continue;
			capture.pool->gpus.insert(stream.device_index());
			fence(ptr, capture.pool);
			return true;
		}
		return false;
	}

	static void fence(const void *ptr, const std::shared_ptr<Pool> &pool)
	{
		auto *context = new std::shared_ptr<Pool>(pool);
		const int err = tdma_add_stream_fence(ptr, uintptr_t(pool.get()), pool_is_finished,
						      context);

		if (err)
			delete context;
		check(err);
	}

	/*
	 * A destroyed graph's last replay may still be running, on a stream that is unknown here,
	 * so wait for the whole GPU. That would ruin a capture, and is put off until none is left.
	 */
	void finish_unused_pools()
	{
		if (capturing_)
			return;
		for (const std::shared_ptr<Pool> &pool : unused_)
			pool->finished = synchronize(pool->gpus);
		unused_.clear();
	}

	/* It must not throw: a graph's destructor calls it, perhaps after CUDA has shut down. */
	static bool synchronize(const std::set<c10::DeviceIndex> &gpus)
	{
		try {
			for (const c10::DeviceIndex gpu : gpus)
				cuda().synchronizeDevice(gpu);
			return true;
		} catch (const std::exception &) {
			return false;
		}
	}

	std::mutex mutex_;
	std::map<PoolId, std::shared_ptr<Pool>> pools_;
	std::map<PoolId, Capture> captures_;
	std::vector<std::shared_ptr<Pool>> unused_;
	std::atomic<bool> capturing_ = false;	/* !captures_.empty(), without the lock */
};

} /* namespace tdma */

#endif /* TDMA_PYTORCH_GRAPHS_HPP */
