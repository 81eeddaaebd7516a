// SPDX-License-Identifier: GPL-2.0-only
/* The CUDA adapter's logic, on the MOCK driver. cuda_gpu.c is the check for a real GPU. */
#include <tdma/cuda.h>

#include "lib_test.h"
#include "mock/driver.h"

#define CUDA_OPEN(...) tdma_cuda_open(&(struct tdma_options){ .size = sizeof(struct tdma_options), \
							      __VA_ARGS__ }, 0)

#define EXPECT_REFUSED(call, err, words) do {			\
	const void *result_ = (call);				\
	int errno_ = errno;					\
								\
	EXPECT_EQ(NULL, result_);				\
	EXPECT_EQ(err, errno_);					\
	EXPECT_HAS(tdma_cuda_last_error(), words);		\
} while (0)

static char gpu_memory[8 * MIB];

FIXTURE(cuda) {
	struct tdma_allocator *a;
	struct mock_stream *stream;
};

FIXTURE_SETUP(cuda)
{
	self->a = tdma_cuda_open(NULL, 0);
	ASSERT_NE(NULL, self->a)
		TH_LOG("%s", tdma_cuda_last_error());
	ASSERT_EQ(0, mock_stalled_stream(&self->stream));
}

FIXTURE_TEARDOWN(cuda)
{
	mock_fail(NULL, 0);
	cuStreamSynchronize(self->stream);
	cuStreamDestroy_v2(self->stream);
	close_empty(_metadata, self->a, 0);
	EXPECT_EQ(0, mock_registrations());
	EXPECT_EQ(0, mock_events());
	EXPECT_EQ(0, mock_context_depth());
}

/* Returns a buffer full of @byte, fenced behind a queued copy of its second half. */
static char *in_flight(struct tdma_allocator *a, struct mock_stream *stream, size_t size, int byte)
{
	char *buffer = alloc_filled(a, size, byte);

	if (!buffer || cuMemcpyHtoDAsync_v2(gpu_memory, buffer + size / 2, size / 2, stream) ||
	    tdma_cuda_fence(buffer + size / 2, stream))
		abort();
	return buffer;
}

TEST_F(cuda, each_buffer_lies_in_one_registration)
{
	void *buffers[SAMPLE_COUNT];

	EXPECT_EQ(0, mock_registrations());
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		buffers[i] = tdma_alloc(self->a, sample_sizes[i], 0);
		EXPECT_EQ(0, cuMemcpyHtoDAsync_v2(gpu_memory, buffers[i], sample_sizes[i],
						  self->stream));
	}
	EXPECT_EQ(stats_of(self->a).bytes_reserved, mock_registered_bytes());
	cuStreamSynchronize(self->stream);
	EXPECT_EQ(0, free_all(buffers, SAMPLE_COUNT));
}

TEST_F(cuda, a_reserve_is_registered_once)
{
	struct tdma_allocator *a = CUDA_OPEN(.reserve = 16 * MIB);

	ASSERT_NE(NULL, a);
	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		EXPECT_EQ(0, tdma_free(alloc_filled(a, sample_sizes[i], 1)));
	EXPECT_EQ(1, mock_registrations());
	EXPECT_EQ(16 * MIB, mock_registered_bytes());
	close_empty(_metadata, a, 16 * MIB);
}

TEST_F(cuda, a_read_only_import_is_registered_for_reading)
{
	int fd, reader;
	char *written = tdma_alloc_shared(self->a, MIB, &fd), *imported;

	ASSERT_NE(NULL, written);
	memset(written, 3, MIB);
	reader = open(path_of_fd(fd), O_RDONLY | O_CLOEXEC);
	imported = tdma_import(self->a, reader, 0);
	ASSERT_NE(NULL, imported)
		TH_LOG("%s", tdma_last_error());
	EXPECT_EQ(0, cuMemcpyHtoDAsync_v2(gpu_memory, imported, MIB, self->stream));
	cuStreamSynchronize(self->stream);
	EXPECT_TRUE(all_bytes(gpu_memory, MIB, 3));
	EXPECT_EQ(0, free_all((void *[]){ written, imported }, 2));
	close(reader);
	close(fd);
}

TEST_F(cuda, a_copy_delivers_what_a_freed_buffer_held)
{
	for (size_t size = 128; size <= 8 * MIB; size *= 16) {
		char *first = in_flight(self->a, self->stream, size, 1), *second;

		EXPECT_EQ(0, tdma_free(first));
		second = alloc_filled(self->a, size, 2);
		EXPECT_FALSE(overlap(first, size, second, size));
		cuStreamSynchronize(self->stream);
		EXPECT_TRUE(all_bytes(gpu_memory, size / 2, 1));
		EXPECT_EQ(0, tdma_free(second));
	}
}

static size_t fenced_after_trim(struct tdma_allocator *a)
{
	tdma_trim(a);
	return stats_of(a).bytes_fenced;
}

static int queries_in_a_trim(struct tdma_allocator *a)
{
	int before = mock_queries();

	tdma_trim(a);
	return mock_queries() - before;
}

TEST_F(cuda, only_the_oldest_event_of_a_stream_is_queried)
{
	struct mock_stream *streams[] = {
		self->stream, NULL, (void *)MOCK_LEGACY, (void *)MOCK_PER_THREAD,
	};

	ASSERT_EQ(0, cuCtxPushCurrent_v2(mock_context(0)));
	for (size_t i = 0; i < 200; i++)
		EXPECT_EQ(0, tdma_free(in_flight(self->a, streams[i % 4], KIB, 1)));
	EXPECT_EQ(3, queries_in_a_trim(self->a));
	cuStreamSynchronize(NULL);
	EXPECT_EQ(100 * KIB, fenced_after_trim(self->a));
	cuStreamSynchronize((void *)MOCK_PER_THREAD);
	EXPECT_EQ(50 * KIB, fenced_after_trim(self->a));
	cuCtxPopCurrent_v2(NULL);
}

TEST_F(cuda, a_stream_that_cannot_be_identified_gets_unordered_fences)
{
	mock_fail("cuStreamGetId", 999);
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(0, tdma_free(in_flight(self->a, self->stream, KIB, 1)));
	EXPECT_EQ(5, queries_in_a_trim(self->a));
}

TEST_F(cuda, each_context_has_its_own_default_streams)
{
	for (uintptr_t handle = 0; handle <= MOCK_PER_THREAD; handle++) {
		for (int i = 0; i < 2; i++) {
			ASSERT_EQ(0, cuCtxPushCurrent_v2(mock_context(i)));
			EXPECT_EQ(0, tdma_free(in_flight(self->a, (void *)handle, KIB, 1)));
		}
		for (size_t pending = 2; pending--; cuCtxPopCurrent_v2(NULL)) {
			cuStreamSynchronize((void *)handle);
			EXPECT_EQ(pending * KIB, fenced_after_trim(self->a));
		}
	}
}

static void *finish_on_own_stream(void *a)
{
	cuCtxPushCurrent_v2(mock_context(0));
	tdma_free(in_flight(a, (void *)MOCK_PER_THREAD, 2 * KIB, 1));
	cuStreamSynchronize((void *)MOCK_PER_THREAD);
	return NULL;
}

TEST_F(cuda, each_thread_has_its_own_default_stream)
{
	pthread_t thread;

	ASSERT_EQ(0, cuCtxPushCurrent_v2(mock_context(0)));
	EXPECT_EQ(0, tdma_free(in_flight(self->a, (void *)MOCK_PER_THREAD, KIB, 1)));
	ASSERT_EQ(0, pthread_create(&thread, NULL, finish_on_own_stream, self->a));
	pthread_join(thread, NULL);
	EXPECT_EQ(KIB, fenced_after_trim(self->a));
	cuStreamSynchronize((void *)MOCK_PER_THREAD);
	cuCtxPopCurrent_v2(NULL);
}

/* No fixture: the first fence never completes. */
TEST(a_reused_handle_is_another_stream)
{
	struct tdma_allocator *a = tdma_cuda_open(NULL, 0);
	struct mock_stream *stream;

	ASSERT_EQ(0, mock_stalled_stream(&stream));
	EXPECT_EQ(0, tdma_free(in_flight(a, stream, KIB, 1)));
	mock_reuse_handle(stream);
	EXPECT_EQ(0, tdma_free(in_flight(a, stream, 2 * KIB, 1)));
	cuStreamSynchronize(stream);
	EXPECT_EQ(KIB, fenced_after_trim(a));
	cuStreamDestroy_v2(stream);
}

TEST_F(cuda, an_event_that_fails_still_holds_its_buffer)
{
	EXPECT_EQ(0, tdma_free(in_flight(self->a, self->stream, MIB, 1)));
	cuStreamSynchronize(self->stream);
	mock_fail("cuEventQuery", 999);
	tdma_trim(self->a);
	EXPECT_LE(MIB, stats_of(self->a).bytes_fenced);
}

TEST_F(cuda, a_fence_that_cannot_be_made_leaks_nothing)
{
	static const char * const steps[] = {
		"cuStreamGetCtx", "cuStreamIsCapturing", "cuCtxPushCurrent_v2", "cuEventCreate",
		"cuEventRecord",
	};
	void *buffer = tdma_alloc(self->a, MIB, 0);

	EXPECT_EQ(-EINVAL, tdma_cuda_fence(gpu_memory, self->stream));
	EXPECT_HAS(tdma_cuda_last_error(), "no live buffer");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		mock_fail(steps[i], 999);
		EXPECT_EQ(-EIO, tdma_cuda_fence(buffer, self->stream));
		EXPECT_HAS(tdma_cuda_last_error(), "the mock refuses (error 999)");
	}
	mock_fail(NULL, 0);
	mock_begin_capture(self->stream);
	EXPECT_EQ(-EBUSY, tdma_cuda_fence(buffer, self->stream));
	EXPECT_EQ(0, mock_end_capture(self->stream));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(cuda, a_capture_is_not_disturbed)
{
	struct mock_stream *capturing;

	ASSERT_EQ(0, mock_stalled_stream(&capturing));
	mock_begin_capture(capturing);
	EXPECT_EQ(0, tdma_free(in_flight(self->a, self->stream, MIB, 1)));
	cuStreamSynchronize(self->stream);
	EXPECT_EQ(0, fenced_after_trim(self->a));
	EXPECT_EQ(0, mock_registrations());
	EXPECT_EQ(0, mock_capture_mode());
	EXPECT_EQ(0, mock_end_capture(capturing));
	cuStreamDestroy_v2(capturing);
}

TEST_F(cuda, kernels_can_address_a_buffer)
{
	void *buffer = tdma_alloc(self->a, MIB, 0), *on_device;

	EXPECT_EQ(0, cuMemHostGetDevicePointer_v2(&on_device, buffer, 0));
	EXPECT_EQ(0, tdma_free(buffer));
}

FIXTURE(any_gpu) {
	struct tdma_allocator *a;
	void *buffers[2];
	size_t count;
};

FIXTURE_SETUP(any_gpu)
{
	mock_add_gpu();
	self->a = tdma_cuda_open(NULL, TDMA_CUDA_ANY_GPU);
	ASSERT_NE(NULL, self->a);
	EXPECT_FALSE(mock_is_started());
}

/* The mock unregisters memory only in the context that registered it. */
FIXTURE_TEARDOWN(any_gpu)
{
	EXPECT_EQ(0, free_all(self->buffers, self->count));
	close_empty(_metadata, self->a, 0);
	EXPECT_EQ(0, mock_registrations());
}

static void *context_of_a_new_grant(FIXTURE_DATA(any_gpu) * self)
{
	void *buffer = tdma_alloc_flags(self->a, GRANULE, 0, TDMA_ALLOC_EXCLUSIVE);

	self->buffers[self->count++] = buffer;
	return mock_registering_context(buffer);
}

static void *start_context(int gpu)
{
	void *context;

	return cuInit(0) || cuDevicePrimaryCtxRetain(&context, gpu) ? NULL : context;
}

TEST_F(any_gpu, a_context_that_exists_is_used)
{
	ASSERT_NE(NULL, start_context(1));
	EXPECT_EQ(mock_context(1), context_of_a_new_grant(self));
	EXPECT_FALSE(mock_has_context(0));
}

TEST_F(any_gpu, the_threads_own_context_comes_first)
{
	EXPECT_EQ(mock_context(0), context_of_a_new_grant(self));
	ASSERT_EQ(0, cuCtxPushCurrent_v2(start_context(1)));
	EXPECT_EQ(mock_context(1), context_of_a_new_grant(self));
	cuCtxPopCurrent_v2(NULL);
}

TEST_F(any_gpu, a_missing_gpu_fails_the_allocation)
{
	mock_fail("cuInit", 100);
	EXPECT_REFUSED(tdma_alloc(self->a, MIB, 0), ENODEV, "cannot start");
}

TEST_F(any_gpu, a_child_that_is_forked_before_the_first_use_can_open_its_own)
{
	pid_t child;

	IN_CHILD(child) {
		self->a = tdma_cuda_open(NULL, TDMA_CUDA_ANY_GPU);
		EXPECT_EQ(mock_context(0), context_of_a_new_grant(self));
	}
	EXPECT_EQ(0, wait_for(child));
}

TEST_F(cuda, a_refused_registration_fails_the_allocation)
{
	mock_fail("cuMemHostRegister_v2", 2);
	EXPECT_REFUSED(tdma_alloc(self->a, MIB, 0), ENOMEM, "cannot register");
	mock_fail("cuMemHostRegister_v2", 1);
	EXPECT_REFUSED(CUDA_OPEN(.reserve = GRANULE), EIO, "cannot register");
}

TEST_F(cuda, bad_options_are_refused)
{
	struct {
		struct tdma_options known;
		size_t unknown;
	} newer = { { .size = sizeof(newer) }, 1 };
	const struct tdma_hooks hooks = { 0 };

	EXPECT_REFUSED(tdma_cuda_open(NULL, 1), ENODEV, "cannot find that GPU");
	EXPECT_REFUSED(tdma_cuda_open(NULL, -1), ENODEV, "cannot find that GPU");
	EXPECT_REFUSED(tdma_cuda_open(&(struct tdma_options){ 0 }, 0), EINVAL, "size");
	EXPECT_REFUSED(tdma_cuda_open(&newer.known, 0), E2BIG, "unknown");
	newer.known.size = 4097;
	EXPECT_REFUSED(tdma_cuda_open(&newer.known, 0), EINVAL, "size");
	EXPECT_REFUSED(CUDA_OPEN(.hooks = &hooks), EINVAL, "hooks");
	EXPECT_REFUSED(CUDA_OPEN(.device = "/dev/tdma999"), ENOENT, "/dev/tdma999");
}

TEST(a_driver_without_a_gpu_is_reported_every_time)
{
	mock_fail("cuInit", 100);
	EXPECT_REFUSED(tdma_cuda_open(NULL, 0), ENODEV, "cannot start");
	EXPECT_REFUSED(CUDA_OPEN(.hooks = &(struct tdma_hooks){ 0 }), EINVAL, "hooks");
	EXPECT_REFUSED(tdma_cuda_open(NULL, 0), ENODEV, "cannot start");
}

static void *fence_many(void *a)
{
	struct mock_stream *stream;
	uint64_t seed = gettid();

	if (mock_stalled_stream(&stream))
		abort();
	for (int i = 0; i < 200; i++) {
		void *buffer = tdma_alloc(a, random_size(&seed, 22), 0);

		if (!buffer || tdma_cuda_fence(buffer, stream) || tdma_free(buffer))
			abort();
		if (i % 50 == 0)
			tdma_trim(a);
	}
	cuStreamDestroy_v2(stream);
	return NULL;
}

TEST_F(cuda, threads_need_no_context_of_their_own)
{
	pthread_t threads[3];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, fence_many, self->a));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

TEST_F(cuda, a_forked_child_leaves_the_driver_alone)
{
	char *buffer = in_flight(self->a, self->stream, MIB, 1);
	pid_t child;

	IN_CHILD(child) {
		EXPECT_EQ(-ENODEV, tdma_cuda_fence(buffer, self->stream));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(0, tdma_free(alloc_filled(self->a, MIB, 2)));
		tdma_trim(self->a);
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(0, tdma_free(buffer));
}

static void *survivors[2];

static void free_survivors(void)
{
	_exit(free_all(survivors, ARRAY_SIZE(survivors)) ? 1 : 7);
}

TEST(buffers_can_be_freed_after_the_driver_has_gone)
{
	struct mock_stream *stream;
	struct tdma_allocator *a;
	pid_t child;

	IN_CHILD(child) {
		/* Registered first, and so run last. */
		atexit(free_survivors);
		a = tdma_cuda_open(NULL, 0);
		mock_stalled_stream(&stream);
		survivors[0] = in_flight(a, stream, MIB, 1);
		survivors[1] = tdma_alloc_flags(a, GRANULE, 0, TDMA_ALLOC_EXCLUSIVE);
		tdma_close(a);
		exit(0);
	}
	EXPECT_EQ(7, wait_for(child));
}

TEST_HARNESS_MAIN
