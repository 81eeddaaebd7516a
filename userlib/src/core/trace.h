/* SPDX-License-Identifier: MIT */
/* Tells the recorder and the reporter of allocations and frees. */
#ifndef TDMA_CORE_TRACE_H
#define TDMA_CORE_TRACE_H

#include "core/buffer.h"

/*
 * Records an allocation or a free; it needs the lock. If there is a reporter, it fills in @event
 * and returns true. The caller then unlocks, and calls tdma_report_event().
 */
bool tdma_trace_event(struct tdma_buffer *buffer, bool freed, struct tdma_event *event);
/* Called without the lock, so that the reporter may query buffers. */
void tdma_report_event(struct tdma_allocator *a, const struct tdma_event *event);

#endif /* TDMA_CORE_TRACE_H */
