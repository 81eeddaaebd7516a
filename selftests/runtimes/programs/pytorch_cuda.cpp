// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pinned allocator for CUDA builds, called as their copy kernel calls it. PyTorch here is a
 * CPU build, and the driver, the streams and the allocator that is replaced are MOCKS.
 */
#include "pinned.cpp" /* NOLINT(bugprone-suspicious-include) */

#include "../mock/driver.h"
#include "cxx_test.hpp"

static mock_stream *queue;

struct MockStreams : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
	void *getStreamNativeHandle(const c10::Stream) const override { return queue; }
};

static struct MockHostAllocator : at::HostAllocator {
	c10::DataPtr allocate(size_t size) override
	{
		allocations++;
		return c10::GetDefaultCPUAllocator()->allocate(size);
	}

	bool record_event(void *, void *, c10::Stream) override { return ++events; }
	void copy_data(void *, const void *, size_t) const override {}
	void empty_cache() override {}
	at::HostStats get_stats() override { return {}; }
	void reset_accumulated_stats() override {}
	void reset_peak_stats() override {}

	int allocations = 0, events = 0;
} replaced;

static const c10::Stream stream(c10::Stream::DEFAULT, c10::Device(c10::kCUDA, 0));

static at::HostAllocator *serve(bool may_spill)
{
	static tdma_adapter adapter;
	tdma_options options{};

	options.size = sizeof(options);
	options.limit = 16 * MIB;
	tdma_close(adapter.allocator);
	adapter = { tdma::detail::or_throw(tdma_cuda_open(&options, 0)), may_spill, 0, 0 };
	tdma_torch_serve_cuda(&adapter);
	return at::getHostAllocator(c10::kCUDA);
}

TEST(a_copy_from_a_slice_holds_the_whole_tensor)
{
	at::HostAllocator *pinned = serve(false);
	c10::DataPtr first = pinned->allocate(2 * MIB);
	char *half = static_cast<char *>(std::memset(first.get(), 1, 2 * MIB)) + MIB;
	std::vector<char> gpu(MIB);

	EXPECT(!cuMemcpyHtoDAsync_v2(gpu.data(), half, MIB, queue));
	EXPECT(pinned->record_event(half, first.get_context(), stream));
	EXPECT(pinned->get_stats().active_bytes.current >= int64_t(2 * MIB));
	first.clear();
	std::memset(pinned->allocate(2 * MIB).get(), 2, 2 * MIB);
	cuStreamSynchronize(queue);
	EXPECT(gpu == std::vector<char>(MIB, 1));
	pinned->empty_cache();
	EXPECT(mock_registrations() == 0 && mock_events() == 0 && replaced.events == 0);
}

TEST(running_out_is_the_usual_error)
{
	EXPECT(thrown_by<c10::OutOfMemoryError>([] { return serve(false)->allocate(32 * MIB); }));
	EXPECT(replaced.allocations == 0);
}

TEST(what_spills_stays_pinned_and_fenced_by_the_replaced_allocator)
{
	at::HostAllocator *pinned = serve(true);
	const c10::DataPtr spilled = pinned->allocate(32 * MIB);

	EXPECT(pinned->record_event(spilled.get(), spilled.get_context(), stream));
	EXPECT(replaced.allocations == 1 && replaced.events == 1);
}

TEST(a_fence_that_fails_is_an_error)
{
	at::HostAllocator *pinned = serve(false);
	const c10::DataPtr data = pinned->allocate(1);

	mock_fail("cuEventRecord", 999);
	EXPECT(thrown_by<c10::Error>([&] { return pinned->record_event(data.get(), {}, stream); }));
	mock_fail(nullptr, 0);
}

int main()
{
	static const MockStreams streams;

	mock_stalled_stream(&queue);
	c10::impl::registerDeviceGuard(c10::kCUDA, &streams);
	at::setHostAllocator(c10::kCUDA, &replaced);
	return run_tests();
}
