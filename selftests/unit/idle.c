// SPDX-License-Identifier: GPL-2.0-only
/* The library's side of the idle bitmap, on every range of a bitmap of several words. */
#include <kselftest_harness.h>

#include "../../userlib/src/base/bitmap.h"

#define WORDS	3
#define BITS	(64UL * WORDS)

static _Atomic uint64_t bitmap[WORDS];

static bool is_set(size_t bit)
{
	return bitmap[bit / 64] & bit64(bit);
}

/* Whether exactly the range's bits are set, but for @missing. */
static bool holds(size_t first, size_t end, size_t missing)
{
	for (size_t bit = 0; bit < BITS; bit++)
		if (is_set(bit) != (bit >= first && bit < end && bit != missing))
			return false;
	return true;
}

TEST(a_claim_wins_what_was_offered)
{
	for (size_t first = 0; first < BITS; first++) {
		for (size_t end = first + 1; end <= BITS; end++) {
			tdma_bitmap_set(bitmap, first, end);
			ASSERT_TRUE(holds(first, end, BITS));
			ASSERT_EQ(first, tdma_bitmap_find(bitmap, 0, BITS, true));
			ASSERT_EQ(end, tdma_bitmap_find(bitmap, first, BITS, false));
			ASSERT_TRUE(tdma_bitmap_try_clear(bitmap, first, end));
			ASSERT_TRUE(holds(0, 0, BITS));
		}
	}
}

/* Otherwise the kernel could never take those granules, and the library would think it had. */
TEST(a_claim_that_loses_one_granule_leaves_the_rest_on_offer)
{
	for (size_t first = 0; first < BITS; first += 7) {
		for (size_t taken = first; taken < BITS; taken++) {
			memset(bitmap, 0, sizeof(bitmap));
			tdma_bitmap_set(bitmap, first, BITS);
			bitmap[taken / 64] &= ~bit64(taken);
			ASSERT_FALSE(tdma_bitmap_try_clear(bitmap, first, BITS));
			ASSERT_TRUE(holds(first, BITS, taken));
		}
	}
}

TEST_HARNESS_MAIN
