/* SPDX-License-Identifier: GPL-2.0-only */
/* What tests call in the MOCK CUDA driver, which has no GPU behind it. */
#ifndef SELFTESTS_MOCK_DRIVER_H
#define SELFTESTS_MOCK_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mock_stream;

/* The handles of the default streams, besides NULL. */
#define MOCK_LEGACY	1
#define MOCK_PER_THREAD	2

int cuInit(unsigned int flags);
bool mock_is_started(void);

/* There are two. The first is GPU 0's primary one. After mock_add_gpu(), the second is GPU 1's. */
void *mock_context(int index);
void mock_add_gpu(void);
bool mock_has_context(int gpu);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);

/* Nothing that is queued on a mock stream happens until it is synchronized. */
int mock_stalled_stream(struct mock_stream **stream);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, struct mock_stream *stream);
int cuStreamSynchronize(struct mock_stream *stream);
int cuStreamDestroy_v2(struct mock_stream *stream);
void mock_begin_capture(struct mock_stream *stream);
/* Fails if a call that CUDA forbids during a capture was made. */
int mock_end_capture(struct mock_stream *stream);
int mock_capture_mode(void);
/* As if it were destroyed and a new stream got its handle. The old work never finishes. */
void mock_reuse_handle(struct mock_stream *stream);

/* Make the function of this name return @result from now on. NULL ends that. */
void mock_fail(const char *function, int result);

int cuMemHostGetDevicePointer_v2(void **on_device, void *ptr, unsigned int flags);
/* NULL if @ptr is not registered. */
void *mock_registering_context(const void *ptr);
int mock_registrations(void);
size_t mock_registered_bytes(void);
int mock_events(void);
int mock_queries(void);
int mock_context_depth(void);

#ifdef __cplusplus
}
#endif

#endif /* SELFTESTS_MOCK_DRIVER_H */
