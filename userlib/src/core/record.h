/* SPDX-License-Identifier: MIT */
/* The recorder of "id,lower,upper,size" traces. Every function needs the allocator's lock. */
#ifndef TDMA_CORE_RECORD_H
#define TDMA_CORE_RECORD_H

#include "core/buffer.h"

/* Returns -EBUSY if @a, or any process, is already writing that trace. It sets no message. */
int tdma_record_start(struct tdma_allocator *a, const char *path);
/* Starts one if $TDMA_RECORD is set. */
int tdma_record_from_environment(struct tdma_allocator *a);
void tdma_record_event(struct tdma_recorder *recorder, struct tdma_buffer *buffer, bool freed);
/* Writes the rows of the buffers that are still live, and returns the trace's first error. */
int tdma_record_finish(struct tdma_allocator *a);
/* In a forked child: stops without writing, since the file is the parent's. */
void tdma_record_abandon(struct tdma_allocator *a);

#endif /* TDMA_CORE_RECORD_H */
