/* SPDX-License-Identifier: MIT */
/*
 * The debug mode. Each byte that the arena owns and that no buffer asked for
 * holds poison, so the same pattern serves as red zone. These need the lock,
 * and do nothing when the mode is off.
 */
#ifndef TDMA_DEBUG_H
#define TDMA_DEBUG_H

#include "core/buffer.h"

#define TDMA_RED_ZONE 64

/* An inherited arena's memory may be the parent's still. */
static inline bool tdma_debugs(const struct tdma_arena *arena)
{
	return unlikely(arena->allocator->state.config.debug) && !arena->inherited;
}

/* Keeps the first such sentence for tdma_check(), in any mode. */
void tdma_note_damage(struct tdma_allocator *a, const char *fmt, ...)
	__attribute__((cold, format(printf, 2, 3)));

void tdma_debug_poison(struct tdma_arena *arena, uintptr_t start, size_t size);
void tdma_debug_check_free(struct tdma_arena *arena, uintptr_t start, size_t size);
void tdma_debug_check_red_zone(const struct tdma_buffer *buffer);

#endif /* TDMA_DEBUG_H */
