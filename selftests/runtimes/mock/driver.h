/* SPDX-License-Identifier: GPL-2.0-only */
/* What tests call in the MOCK CUDA driver, which has no GPU behind it. */
#ifndef SELFTESTS_MOCK_DRIVER_H
#define SELFTESTS_MOCK_DRIVER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mock_stream;

/* The handles of the default streams, besides NULL. */
#define MOCK_LEGACY	1
#define MOCK_PER_THREAD	2

/* There are two. The first is the primary one. */
void *mock_context(int index);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);

/* Nothing that is queued on a mock stream happens until it is synchronized. */
int mock_stalled_stream(struct mock_stream **stream);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, struct mock_stream *stream);
int cuStreamSynchronize(struct mock_stream *stream);
int cuStreamDestroy_v2(struct mock_stream *stream);
void mock_begin_capture(struct mock_stream *stream);
/* As if it were destroyed and a new stream got its handle. The old work never finishes. */
void mock_reuse_handle(struct mock_stream *stream);

/* Make the function of this name return @result from now on. NULL ends that. */
void mock_fail(const char *function, int result);

int mock_registrations(void);
size_t mock_registered_bytes(void);
int mock_events(void);
int mock_queries(void);
int mock_context_depth(void);

#ifdef __cplusplus
}
#endif

#endif /* SELFTESTS_MOCK_DRIVER_H */
