/* SPDX-License-Identifier: MIT */
/*
 * The library's side of the idle bitmap; see <tdma/ioctl.h>. Ranges are of
 * granule numbers, from @first up to but not including @end.
 */
#ifndef TDMA_IDLE_H
#define TDMA_IDLE_H

#include <stdatomic.h>

#include "base/util.h"

/* The bits of the range that lie in the same word as @first. */
static inline uint64_t tdma_idle_mask(size_t first, size_t end)
{
	return ~0ULL >> (64 - min_size(end - first, 64)) << (first % 64);
}

static inline size_t tdma_idle_next_word(size_t granule)
{
	return (granule | 63) + 1;
}

static inline void tdma_idle_offer(_Atomic uint64_t *bitmap, size_t first, size_t end)
{
	for (size_t at = first; at < end; at = tdma_idle_next_word(at))
		atomic_fetch_or_explicit(&bitmap[at / 64], tdma_idle_mask(at, end),
					 memory_order_release);
}

/* Wins the whole range, or else leaves it as it was. */
static inline bool tdma_idle_claim(_Atomic uint64_t *bitmap, size_t first, size_t end)
{
	for (size_t at = first; at < end; at = tdma_idle_next_word(at)) {
		uint64_t mask = tdma_idle_mask(at, end), word = load_relaxed(&bitmap[at / 64]);

		do {
			if (unlikely((word & mask) != mask)) {
				tdma_idle_offer(bitmap, first, at);
				return false;
			}
		} while (!atomic_compare_exchange_weak(&bitmap[at / 64], &word, word & ~mask));
	}
	return true;
}

/* The first granule of the range whose bit is @set, or else @end. */
static inline size_t tdma_idle_find(_Atomic uint64_t *bitmap, size_t first, size_t end, bool set)
{
	for (size_t at = first; at < end; at = tdma_idle_next_word(at)) {
		uint64_t word = load_relaxed(&bitmap[at / 64]);
		uint64_t found = (set ? word : ~word) & tdma_idle_mask(at, end);

		if (found)
			return align_down(at, 64) + lowest_bit(found);
	}
	return end;
}

#endif /* TDMA_IDLE_H */
