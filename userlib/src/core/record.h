/* SPDX-License-Identifier: MIT */
/* The recorder of "id,lower,upper,size" traces. */
#ifndef TDMA_RECORD_H
#define TDMA_RECORD_H

#include "core/buffer.h"

/* Returns 0 or a negative errno. */
int tdma_write_all(int fd, const char *text, size_t length);

/* The rest need the allocator's lock. */

/* Starts one if $TDMA_RECORD asks for it. Returns 0 or as tdma_fail(). */
int tdma_record_from_environment(struct tdma_allocator *a);
void tdma_record_event(struct tdma_recorder *recorder, struct tdma_buffer *buffer, bool freed);
/* Ends the lives of the buffers that are left, and returns the trace's first error. */
int tdma_record_finish(struct tdma_allocator *a);
/* In a forked child: the trace is the parent's. */
void tdma_record_forget(struct tdma_allocator *a);

#endif /* TDMA_RECORD_H */
