/* SPDX-License-Identifier: GPL-2.0-only */
/* What tests call in the MOCK CUDA driver, which has no GPU behind it. */
#ifndef SELFTESTS_MOCK_DRIVER_H
#define SELFTESTS_MOCK_DRIVER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mock_stream;

/* Nothing that is queued on a mock stream happens until it is synchronized. */
int mock_stalled_stream(struct mock_stream **stream);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, struct mock_stream *stream);
int cuStreamSynchronize(struct mock_stream *stream);
int cuStreamDestroy_v2(struct mock_stream *stream);
void mock_begin_capture(struct mock_stream *stream);

/* Make the function of this name return @result from now on. NULL ends that. */
void mock_fail(const char *function, int result);

int mock_registrations(void);
size_t mock_registered_bytes(void);
int mock_events(void);
int mock_context_depth(void);

#ifdef __cplusplus
}
#endif

#endif /* SELFTESTS_MOCK_DRIVER_H */
