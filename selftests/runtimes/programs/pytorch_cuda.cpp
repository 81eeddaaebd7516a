// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pinned allocator for CUDA builds, called as their copies and graphs call it. The driver,
 * the devices and the allocator that is replaced are MOCKS.
 */
#include "pinned.cpp" /* NOLINT(bugprone-suspicious-include) */

#include <sys/wait.h>

#include "../mock/driver.h"
#include "cxx_test.hpp"

static mock_stream *queue, *other_queue;

/* As in PyTorch, the id of a stream that was created elsewhere is its handle. */
static c10::Stream stream_of(mock_stream *handle)
{
	return c10::Stream(c10::Stream::UNSAFE, c10::Device(c10::kCUDA, 0), c10::StreamId(handle));
}

static struct MockDevices : tdma::NoDevices {
#if TDMA_TORCH_ANNOUNCES_GRAPHS
	void *getStreamNativeHandle(const c10::Stream stream) const override
	{
		return stream == stream_of(queue) ? queue : other_queue;
	}
#endif

	c10::Stream getStream(c10::Device) const noexcept override { return stream_of(current); }

	void synchronizeDevice(c10::DeviceIndex) const override
	{
		TORCH_CHECK(!has_shut_down);
		synchronizations++;
	}

	mock_stream *current = nullptr;
	bool has_shut_down = false;
	mutable int synchronizations = 0;
} devices;

static struct MockHostAllocator : at::HostAllocator {
	c10::DataPtr allocate(size_t size) override
	{
		allocations++;
		return c10::GetDefaultCPUAllocator()->allocate(size);
	}

	bool record_event(void *, void *, c10::Stream) override { return ++events; }
	void copy_data(void *, const void *, size_t) const override {}
	void empty_cache() override {}
	at::HostStats get_stats() override { return stats; }
	void reset_accumulated_stats() override { stats.allocated_bytes.reset_accumulated(); }
	void reset_peak_stats() override { stats.allocated_bytes.reset_peak(); }

#if TDMA_TORCH_ANNOUNCES_GRAPHS
	void begin_allocate_to_pool(c10::MempoolId_t, tdma::Graphs::Filter) override
	{
		calls += 'b';
	}

	void end_allocate_to_pool(c10::MempoolId_t) override { calls += 'e'; }
	void release_pool(c10::MempoolId_t) override { calls += 'r'; }
#endif

	int allocations = 0, events = 0;
	at::HostStats stats;
	std::string calls;
} replaced;

static tdma_adapter adapter;

static at::HostAllocator *serve(bool may_spill)
{
	tdma_options options{};

	options.size = sizeof(options);
	options.flags = TDMA_OPEN_FORK_COPY | TDMA_OPEN_SLACK;
	options.limit = 16 * MIB;
	tdma_close(adapter.allocator);
	adapter = { tdma::detail::or_throw(tdma_cuda_open(&options, 0)), may_spill, 0, 0 };
	tdma_torch_serve_cuda(&adapter);
	return at::getHostAllocator(c10::kCUDA);
}

static bool record(const c10::DataPtr &data, mock_stream *handle)
{
	return at::getHostAllocator(c10::kCUDA)->record_event(data.get(), data.get_context(),
							      stream_of(handle));
}

static size_t fenced_bytes()
{
	tdma_trim(adapter.allocator);
	return tdma::read_stats(adapter.allocator).bytes_fenced;
}

TEST(a_copy_from_a_slice_holds_the_whole_tensor)
{
	at::HostAllocator *pinned = serve(false);
	c10::DataPtr first = pinned->allocate(2 * MIB);
	char *half = static_cast<char *>(std::memset(first.get(), 1, 2 * MIB)) + MIB;
	std::vector<char> gpu(MIB);

	EXPECT(!cuMemcpyHtoDAsync_v2(gpu.data(), half, MIB, queue));
	EXPECT(pinned->record_event(half, first.get_context(), stream_of(queue)));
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

	EXPECT(record(spilled, queue));
	EXPECT(replaced.allocations == 1 && replaced.events == 1);
}

TEST(a_fence_that_fails_is_an_error)
{
	at::HostAllocator *pinned = serve(false);
	const c10::DataPtr data = pinned->allocate(1);

	mock_fail("cuEventRecord", 999);
	EXPECT(thrown_by<c10::Error>([&] { return record(data, queue); }));
	mock_fail(nullptr, 0);
}

TEST(a_copy_from_an_import_is_fenced)
{
	int fd;

	serve(false);

	char *shared = static_cast<char *>(tdma_alloc_shared(adapter.allocator, MIB, &fd)), gpu;

	EXPECT(!cuMemcpyHtoDAsync_v2(&gpu, shared + 100, 1, queue));
	EXPECT(record(c10::DataPtr(shared + 100, c10::kCPU), queue) && tdma_is_fenced(shared));
	cuStreamSynchronize(queue);
	EXPECT(!tdma_is_fenced(shared) && !tdma_free(shared) && !close(fd));
}

TEST(a_forked_child_pins_with_the_replaced_allocator)
{
	at::HostAllocator *pinned = serve(false);
	const int before = replaced.allocations;
	const pid_t child = fork();
	int status = -1;

	if (!child)
		_exit(!pinned->allocate(MIB) || replaced.allocations != before + 1);
	EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static bool equals(const at::Stat &stat, std::array<size_t, 4> expected)
{
	return expected == std::array{ size_t(stat.current), size_t(stat.peak),
				       size_t(stat.allocated), size_t(stat.freed) };
}

TEST(the_statistics_count_tensors_and_grants)
{
	at::HostAllocator *pinned = serve(false);

	pinned->reset_accumulated_stats();
	pinned->reset_peak_stats();

	const c10::DataPtr kept = pinned->allocate(MIB), nothing = pinned->allocate(0);
	const size_t first_grant = mock_registered_bytes();

	pinned->allocate(15 * MIB);

	const size_t both_grants = mock_registered_bytes();

	pinned->empty_cache();

	at::HostStats stats = pinned->get_stats();

	EXPECT(equals(stats.active_requests, { 1, 2, 2, 1 }));
	EXPECT(equals(stats.active_bytes, { MIB, 16 * MIB, 16 * MIB, 15 * MIB }));
	EXPECT(equals(stats.allocations, { 1, 2, 2, 1 }));
	EXPECT(equals(stats.allocated_bytes,
		      { first_grant, both_grants, both_grants, both_grants - first_grant }));
	EXPECT(stats.num_host_alloc == 2 && stats.num_host_free == 1);

	replaced.stats.allocated_bytes = { 1, 5, 7, 6 };
	pinned->reset_accumulated_stats();
	stats = pinned->get_stats();
	EXPECT(equals(stats.active_requests, { 1, 2, 0, 0 }));
	EXPECT(equals(stats.allocated_bytes, { first_grant + 1, both_grants + 5, 0, 0 }));

	pinned->reset_peak_stats();
	stats = pinned->get_stats();
	EXPECT(equals(stats.active_bytes, { MIB, MIB, 0, 0 }));
	EXPECT(equals(stats.allocated_bytes, { first_grant + 1, first_grant + 1, 0, 0 }));
}

#if TDMA_TORCH_ANNOUNCES_GRAPHS
/* Calls @work as a graph's capture on the current stream would. */
template <class F> static void capture(c10::MempoolId_t pool, F work)
{
	at::HostAllocator *pinned = at::getHostAllocator(c10::kCUDA);

	pinned->begin_allocate_to_pool(pool, [](c10::Stream s) { return s == stream_of(queue); });
	mock_begin_capture(queue);
	work();
	EXPECT(!mock_end_capture(queue));
	pinned->end_allocate_to_pool(pool);
}

TEST(what_a_capture_uses_or_allocates_lives_as_long_as_the_graph)
{
	at::HostAllocator *pinned = serve(false);
	c10::DataPtr used = pinned->allocate(MIB);

	capture({ 1, 0 }, [&] {
		EXPECT(record(used, queue));
		pinned->allocate(2 * MIB);
	});
	used.clear();
	EXPECT(fenced_bytes() == 3 * MIB && devices.synchronizations == 0);
	pinned->release_pool({ 1, 0 });
	EXPECT(fenced_bytes() == 0 && devices.synchronizations == 1 && replaced.calls == "ber");
}

TEST(work_on_another_stream_is_no_part_of_a_capture)
{
	at::HostAllocator *pinned = serve(false);

	devices.synchronizations = 0;
	capture({ 2, 0 }, [&] {
		devices.current = other_queue;
		EXPECT(record(pinned->allocate(MIB), other_queue) && fenced_bytes() == 0);
		devices.current = queue;
	});
	pinned->release_pool({ 2, 0 });
	EXPECT(devices.synchronizations == 0);
}

TEST(a_shared_pool_holds_its_buffers_until_its_last_graph_goes)
{
	at::HostAllocator *pinned = serve(false);

	for (int graph = 0; graph < 2; graph++)
		capture({ 0, 1 }, [&] { pinned->allocate(MIB); });
	pinned->release_pool({ 0, 1 });
	EXPECT(fenced_bytes() == 2 * MIB);
	pinned->release_pool({ 0, 1 });
	EXPECT(fenced_bytes() == 0);
}

TEST(a_graph_that_goes_during_a_capture_waits_for_its_end)
{
	at::HostAllocator *pinned = serve(false);

	devices.synchronizations = 0;
	capture({ 3, 0 }, [&] { pinned->allocate(MIB); });
	capture({ 4, 0 }, [&] {
		pinned->release_pool({ 3, 0 });
		EXPECT(fenced_bytes() == MIB && devices.synchronizations == 0);
	});
	EXPECT(fenced_bytes() == 0);
	pinned->release_pool({ 4, 0 });
}

/* This and the next test leave a buffer held, so they come last. */
TEST(a_graph_can_go_after_cuda_has_shut_down)
{
	at::HostAllocator *pinned = serve(false);

	capture({ 5, 0 }, [&] { pinned->allocate(MIB); });
	devices.has_shut_down = true;
	pinned->release_pool({ 5, 0 });
	EXPECT(fenced_bytes() == MIB);
}
#endif

TEST(what_an_unannounced_capture_uses_is_never_reused)
{
	at::HostAllocator *pinned = serve(false);

	mock_begin_capture(queue);
	EXPECT(record(pinned->allocate(MIB), queue));
	EXPECT(!mock_end_capture(queue) && fenced_bytes() == MIB);
}

int main()
{
	const c10::impl::DeviceGuardImplRegistrar registrar(c10::kCUDA, &devices);

	mock_stalled_stream(&queue);
	mock_stalled_stream(&other_queue);
	devices.current = queue;
	at::setHostAllocator(c10::kCUDA, &replaced);
	return run_tests();
}
