/* SPDX-License-Identifier: MIT */
/*
 * Atomic operations on ranges of bits, from @first up to but not including @end. The idle bitmap,
 * which the kernel changes at the same time, is their main user; see <tdma/ioctl.h>.
 */
#ifndef TDMA_BASE_BITMAP_H
#define TDMA_BASE_BITMAP_H

#include <stdatomic.h>

#include "base/util.h"

/* The bits of the range that lie in the same word as @first. */
static inline uint64_t tdma_bitmap_mask(size_t first, size_t end)
{
	return ~0ULL >> (64 - min_size(end - first, 64)) << (first % 64);
}

static inline size_t tdma_bitmap_next_word(size_t bit)
{
	return (bit | 63) + 1;
}

static inline void tdma_bitmap_set(_Atomic uint64_t *bitmap, size_t first, size_t end)
{
	for (size_t at = first; at < end; at = tdma_bitmap_next_word(at))
		atomic_fetch_or_explicit(&bitmap[at / 64], tdma_bitmap_mask(at, end),
					 memory_order_release);
}

/* Clears the range if all of its bits are set. Otherwise leaves it as it was. */
static inline bool tdma_bitmap_try_clear(_Atomic uint64_t *bitmap, size_t first, size_t end)
{
	for (size_t at = first; at < end; at = tdma_bitmap_next_word(at)) {
		uint64_t mask = tdma_bitmap_mask(at, end), word = load_relaxed(&bitmap[at / 64]);

		do {
			if (unlikely((word & mask) != mask)) {
				tdma_bitmap_set(bitmap, first, at);
				return false;
			}
		} while (!atomic_compare_exchange_weak(&bitmap[at / 64], &word, word & ~mask));
	}
	return true;
}

/* The first bit of the range that equals @set, or else @end. */
static inline size_t tdma_bitmap_find(_Atomic uint64_t *bitmap, size_t first, size_t end, bool set)
{
	for (size_t at = first; at < end; at = tdma_bitmap_next_word(at)) {
		uint64_t word = load_relaxed(&bitmap[at / 64]);
		uint64_t found = (set ? word : ~word) & tdma_bitmap_mask(at, end);

		if (found)
			return align_down(at, 64) + lowest_bit(found);
	}
	return end;
}

#endif /* TDMA_BASE_BITMAP_H */
