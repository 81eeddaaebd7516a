// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "arena/poison.h"
#include "base/sanitizer.h"

/* Not 0 or -1, which stray writes often store. As a pointer it faults. */
#define POISON 0xdb

void tdma_note_damage(struct tdma_allocator *a, const char *fmt, ...)
{
	va_list args;

	if (a->state.damage[0])
		return;
	va_start(args, fmt);
	vsnprintf(a->state.damage, sizeof(a->state.damage), fmt, args);
	va_end(args);
}

void tdma_debug_poison(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	if (!tdma_debugs(arena))
		return;
	tdma_track_show(start, size);
	memset((void *)start, POISON, size);
	tdma_track_hide(start, size);
}

/* The first byte of the range that is not poison, or NULL. */
static const void *find_damage(uintptr_t start, size_t size)
{
	const unsigned char *bytes = (const unsigned char *)start, *found = NULL;

	tdma_track_show(start, size);
	if (size && (*bytes != POISON || memcmp(bytes, bytes + 1, size - 1) != 0))
		for (found = bytes; found < bytes + size - 1 && *found == POISON; found++)
			continue;
	tdma_track_hide(start, size);
	return found;
}

void tdma_debug_check_free(struct tdma_arena *arena, uintptr_t start, size_t size)
{
	const void *found = tdma_debugs(arena) ? find_damage(start, size) : NULL;

	if (found)
		tdma_note_damage(arena->allocator, "the memory at %p was written after its free",
				 found);
}

void tdma_debug_check_red_zone(const struct tdma_buffer *buffer)
{
	if (tdma_debugs(buffer->arena) &&
	    find_damage(buffer->start + buffer->requested, buffer->span - buffer->requested))
		tdma_note_damage(buffer->arena->allocator,
				 "the red zone behind the %zu bytes at %p was overwritten",
				 buffer->requested, (void *)buffer->start);
}
