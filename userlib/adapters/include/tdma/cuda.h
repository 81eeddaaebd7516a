/* SPDX-License-Identifier: MIT */
/*
 * libtdma-cuda: buffers that CUDA can copy by DMA, and fences that delay their reuse until a copy
 * has finished.
 *
 * It loads libcuda.so.1 at run time, and needs no toolkit. It stops calling the driver once the
 * process begins to exit, and in a child that was forked after the driver was loaded; buffers can
 * still be freed. Its calls are in relaxed capture mode, so they do not disturb a graph's capture.
 */
#ifndef TDMA_CUDA_H
#define TDMA_CUDA_H

#include <tdma/tdma.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For tdma_cuda_open(): a GPU that the program already uses. */
#define TDMA_CUDA_ANY_GPU (-2)

/**
 * tdma_cuda_open() - Create an allocator that registers its memory with CUDA.
 * @opts: as for tdma_open(), but it must not set hooks; may be NULL
 * @gpu: the GPU whose primary context registers the memory. Every context can then use it.
 *
 * With TDMA_CUDA_ANY_GPU, each registration picks a GPU whose primary context is active, preferring
 * that of the thread's current context. If none is, it starts that GPU's, or else GPU 0's. The
 * driver is not loaded until the first registration, which for a reserve is now.
 *
 * Each grant, or the reserve, is registered once. If the driver refuses a later grant, the
 * allocation that needed it fails with ENOMEM, ENODEV or EIO, for the reasons below. A read-only
 * import is registered read-only, which not every GPU supports. Kernels can address the memory,
 * through cuMemHostGetDevicePointer().
 *
 * Return: the allocator, or NULL with errno set.
 *
 * Errors:
 * * E2BIG - @opts sets a field that this version of the library does not have.
 * * EINVAL - @opts sets hooks, or its size is not set.
 * * EIO - The driver failed for a reason not listed here.
 * * ENODEV - The driver is missing, a stub or too old, there is no such GPU, or the process is
 *   exiting or was forked after the driver was loaded.
 * * ENOMEM - The driver or the process is out of memory.
 * * All those of tdma_open().
 */
TDMA_API struct tdma_allocator *tdma_cuda_open(const struct tdma_options *opts, int gpu);

/**
 * tdma_cuda_fence() - Delay a buffer's reuse until a stream finishes the work queued so far.
 * @ptr: any address inside the buffer; the fence covers the whole buffer
 * @stream: a CUstream or cudaStream_t; NULL is the current context's legacy default stream. In a
 *	program that is compiled for per-thread default streams, pass CU_STREAM_PER_THREAD instead.
 *
 * @stream may be destroyed while the fence is pending. With a driver for CUDA 12 or later, only
 * each stream's oldest event is queried, as tdma_add_stream_fence() describes.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EBUSY - @stream is capturing a graph.
 * * EINVAL - @ptr is not inside a live buffer.
 * * EIO - The driver failed for a reason not listed here, such as an invalid stream or no current
 *   context.
 * * ENODEV - The driver is missing, a stub or too old, there is no GPU, the process is exiting or
 *   was forked after the driver was loaded, or tdma_detach() has been called on the allocator.
 * * ENOMEM - The driver or the process is out of memory.
 */
TDMA_API int tdma_cuda_fence(const void *ptr, void *stream);

/**
 * tdma_cuda_last_error() - Get the message for this thread's last failure in libtdma-cuda.
 *
 * The calls above set it, and so does an allocation whose grant the driver refuses to register.
 *
 * Return: one sentence, valid until the thread's next failure; an empty string if nothing has
 * failed.
 */
TDMA_API const char *tdma_cuda_last_error(void);

#ifdef __cplusplus
}
#endif

#endif /* TDMA_CUDA_H */
