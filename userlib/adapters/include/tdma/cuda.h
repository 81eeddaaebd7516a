/* SPDX-License-Identifier: MIT */
/*
 * libtdma-cuda: buffers that CUDA copies by DMA, and that are not used again during a copy.
 *
 * It loads libcuda.so.1 at run time, and needs no toolkit. Once the process begins to exit, and
 * in a forked child, it calls the driver no more; buffers can still be freed.
 */
#ifndef TDMA_CUDA_H
#define TDMA_CUDA_H

#include <tdma/tdma.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * tdma_cuda_open() - Make an allocator whose grants, or reserve, are registered with CUDA.
 * @opts: as for tdma_open(), but without hooks
 * @gpu: the GPU whose primary context registers them. Every context can use them.
 *
 * Return: the allocator, or NULL with errno set: ENODEV if there is no driver or no such GPU,
 * EIO if the driver fails otherwise, or as tdma_open(). Its allocations fail with ENOMEM or EIO
 * when the driver refuses a grant.
 */
TDMA_API struct tdma_allocator *tdma_cuda_open(const struct tdma_options *opts, int gpu);

/**
 * tdma_cuda_fence() - Hold a buffer until a stream has done all that is queued on it now.
 * @ptr: any address inside the buffer; the whole buffer is held
 * @stream: a CUstream or cudaStream_t; NULL is the current context's default stream
 *
 * Return: 0, -EBUSY if the stream is capturing a graph, -ENODEV or -EIO as tdma_cuda_open(), or
 * as tdma_add_fence().
 */
TDMA_API int tdma_cuda_fence(const void *ptr, void *stream);

/**
 * tdma_cuda_last_error() - Say why one of these calls, or a registration, last failed.
 *
 * Return: one sentence, good until the thread's next failure; empty if there has been none.
 */
TDMA_API const char *tdma_cuda_last_error(void);

#ifdef __cplusplus
}
#endif

#endif /* TDMA_CUDA_H */
