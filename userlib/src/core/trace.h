/* SPDX-License-Identifier: MIT */
#ifndef TDMA_REPORT_H
#define TDMA_REPORT_H

#include "core/buffer.h"

/*
 * Under the lock: tells the recorder of an allocation or a free. If there is a
 * reporter, fills in @event and returns true.
 */
bool tdma_witness(struct tdma_buffer *buffer, bool freed, struct tdma_event *event);
/* Without the lock, so that the reporter may ask about buffers. */
void tdma_report(struct tdma_allocator *a, const struct tdma_event *event);

#endif /* TDMA_REPORT_H */
