// SPDX-License-Identifier: GPL-2.0-only
/* The CUDA adapter on a real GPU, beside cuMemHostAlloc(), which is what cudaHostAlloc() calls. */
#include <dlfcn.h>
#include <math.h>

#include <tdma/cuda.h>

#include "lib_test.h"

#define COPY_SIZE	(64 * MIB)
#define ROUNDS		10

/* Declared here, so as not to need the CUDA toolkit. A device address is passed as a pointer. */
#define DRIVER(name, ...) \
	(((int (*)(__VA_ARGS__))driver_function(name)))
#define cuDeviceGet		DRIVER("cuDeviceGet", int *, int)
#define cuPrimaryCtxRetain	DRIVER("cuDevicePrimaryCtxRetain", void **, int)
#define cuCtxPushCurrent	DRIVER("cuCtxPushCurrent_v2", void *)
#define cuMemAlloc		DRIVER("cuMemAlloc_v2", char **, size_t)
#define cuMemHostAlloc		DRIVER("cuMemHostAlloc", void **, size_t, unsigned int)
#define cuMemFreeHost		DRIVER("cuMemFreeHost", void *)
#define cuMemHostGetFlags	DRIVER("cuMemHostGetFlags", unsigned int *, void *)
#define cuMemcpyHtoDAsync	DRIVER("cuMemcpyHtoDAsync_v2", void *, void *, size_t, void *)
#define cuMemcpyDtoHAsync	DRIVER("cuMemcpyDtoHAsync_v2", void *, void *, size_t, void *)
#define cuStreamCreate		DRIVER("cuStreamCreate", void **, unsigned int)
#define cuStreamSynchronize	DRIVER("cuStreamSynchronize", void *)
#define cuLaunchHostFunc	DRIVER("cuLaunchHostFunc", void *, void (*)(void *), void *)

static void *driver_function(const char *name)
{
	return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

/* The mock's times are printed, but mean nothing. */
static bool is_mock(void)
{
	return driver_function("mock_fail");
}

FIXTURE(gpu) {
	struct tdma_allocator *a;
	void *stream;
	char *memory;
};

FIXTURE_SETUP(gpu)
{
	void *context;
	int device;

	self->a = tdma_cuda_open(NULL, 0);
	if (!self->a && errno == ENODEV)
		SKIP(return, "%s", tdma_cuda_last_error());
	ASSERT_NE(NULL, self->a)
		TH_LOG("%s", tdma_cuda_last_error());
	ASSERT_EQ(0, cuDeviceGet(&device, 0));
	ASSERT_EQ(0, cuPrimaryCtxRetain(&context, device));
	ASSERT_EQ(0, cuCtxPushCurrent(context));
	ASSERT_EQ(0, cuStreamCreate(&self->stream, 1));
	ASSERT_EQ(0, cuMemAlloc(&self->memory, COPY_SIZE));
}

FIXTURE_TEARDOWN(gpu)
{
	if (self->a)
		close_empty(_metadata, self->a, 0);
}

static bool gpu_holds(FIXTURE_DATA(gpu) * self, size_t size, int byte)
{
	void *copy = alloc_filled(self->a, size, ~byte);
	bool held = copy && !cuMemcpyDtoHAsync(copy, self->memory, size, self->stream) &&
		    !cuStreamSynchronize(self->stream) && all_bytes(copy, size, byte);

	tdma_free(copy);
	return held;
}

TEST_F(gpu, buffers_are_pinned_and_go_there_and_back)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		void *buffer = alloc_filled(self->a, sample_sizes[i], i + 1);
		unsigned int flags;

		ASSERT_NE(NULL, buffer)
			TH_LOG("%s; %s", tdma_last_error(), tdma_cuda_last_error());
		EXPECT_EQ(0, cuMemHostGetFlags(&flags, buffer));
		EXPECT_EQ(0, cuMemcpyHtoDAsync(self->memory, buffer, sample_sizes[i],
					       self->stream));
		EXPECT_TRUE(gpu_holds(self, sample_sizes[i], i + 1));
		tdma_free(buffer);
	}
}

TEST_F(gpu, the_manual)
{
	void *gpu_memory = self->memory, *stream = self->stream;
	const size_t size = MIB;

	struct tdma_allocator *pinned = tdma_cuda_open(NULL, 0);	/* through GPU 0 */
	void *buffer = tdma_alloc(pinned, size, 0);

	memset(buffer, 42, size);
	cuMemcpyHtoDAsync(gpu_memory, buffer, size, stream);
	if (tdma_cuda_fence(buffer, stream))
		cuStreamSynchronize(stream);
	tdma_free(buffer);	/* not used again until the copy is done */

	EXPECT_TRUE(gpu_holds(self, size, 42));
	close_empty(_metadata, pinned, 0);
}

static atomic_bool may_go_on;

static void stall(void *unused)
{
	while (!may_go_on)
		usleep(1000);
}

TEST_F(gpu, a_fence_on_a_slice_holds_the_whole_buffer)
{
	/* Registering more memory may wait for the stalled stream, and a reserve never does. */
	struct tdma_options options = { .size = sizeof(options), .reserve = 8 * MIB };
	struct tdma_allocator *a = tdma_cuda_open(&options, 0);
	char *first, *second;

	ASSERT_NE(NULL, a);
	first = alloc_filled(a, 2 * MIB, 1);
	EXPECT_EQ(0, cuLaunchHostFunc(self->stream, stall, NULL));
	EXPECT_EQ(0, cuMemcpyHtoDAsync(self->memory, first + MIB, MIB, self->stream));
	EXPECT_EQ(0, tdma_cuda_fence(first + MIB, self->stream));
	EXPECT_EQ(0, tdma_free(first));
	second = alloc_filled(a, 2 * MIB, 2);
	EXPECT_FALSE(overlap(first, 2 * MIB, second, 2 * MIB));
	may_go_on = true;
	EXPECT_TRUE(gpu_holds(self, MIB, 1));
	tdma_free(second);
	close_empty(_metadata, a, options.reserve);
}

static double now_us(void)
{
	return (double)clock_ns(CLOCK_MONOTONIC) / 1e3;
}

/* Lowers @best to the time that @call takes, which must give 0. */
#define TIME(best, call) do {					\
	double start_ = now_us(), *best_ = &(best);		\
								\
	ASSERT_EQ(0, (call));					\
	start_ = now_us() - start_;				\
	*best_ = start_ < *best_ ? start_ : *best_;		\
} while (0)

static int copy(FIXTURE_DATA(gpu) * self, void *host, bool to_gpu)
{
	int err = to_gpu ? cuMemcpyHtoDAsync(self->memory, host, COPY_SIZE, self->stream) :
			   cuMemcpyDtoHAsync(host, self->memory, COPY_SIZE, self->stream);

	return err ?: cuStreamSynchronize(self->stream);
}

TEST_F(gpu, copies_are_as_fast_as_from_cudaHostAlloc)
{
	void *ours = alloc_filled(self->a, COPY_SIZE, 1), *theirs;

	ASSERT_NE(NULL, ours);
	ASSERT_EQ(0, cuMemHostAlloc(&theirs, COPY_SIZE, 0));
	memset(theirs, 1, COPY_SIZE);
	for (int to_gpu = 1; to_gpu >= 0; to_gpu--) {
		double our_us = INFINITY, their_us = INFINITY;

		for (int round = 0; round < ROUNDS; round++) {
			TIME(our_us, copy(self, ours, to_gpu));
			TIME(their_us, copy(self, theirs, to_gpu));
		}
		TH_LOG("%s the %s: tdma %.1f GB/s, cudaHostAlloc %.1f GB/s", to_gpu ? "to" : "from",
		       is_mock() ? "mock" : "GPU", COPY_SIZE / our_us / 1e3,
		       COPY_SIZE / their_us / 1e3);
		EXPECT_TRUE(is_mock() || our_us < 1.1 * their_us);
	}
	EXPECT_EQ(0, cuMemFreeHost(theirs));
	tdma_free(ours);
}

static int our_pair(struct tdma_allocator *a, size_t size)
{
	void *buffer = tdma_alloc(a, size, 0);

	return buffer ? tdma_free(buffer) : -errno;
}

static int their_pair(size_t size)
{
	void *buffer;

	return cuMemHostAlloc(&buffer, size, 0) ?: cuMemFreeHost(buffer);
}

TEST_F(gpu, allocation_is_faster_than_cudaHostAlloc)
{
	for (size_t size = 4 * KIB; size <= COPY_SIZE; size *= 128) {
		double cold_us = INFINITY, warm_us = INFINITY, their_us = INFINITY;

		for (int round = 0; round < ROUNDS; round++) {
			tdma_trim(self->a);
			TIME(cold_us, our_pair(self->a, size));
			TIME(warm_us, our_pair(self->a, size));
			TIME(their_us, their_pair(size));
		}
		TH_LOG("%zu KiB on the %s: tdma %.1f us cold and %.1f warm, cudaHostAlloc %.1f us",
		       size / KIB, is_mock() ? "mock" : "GPU", cold_us, warm_us, their_us);
		EXPECT_TRUE(is_mock() || warm_us < their_us);
	}
}

TEST_HARNESS_MAIN
