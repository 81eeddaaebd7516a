// SPDX-License-Identifier: GPL-2.0-only
/* A trim gives the bookkeeping back to the kernel, and not only in the statistics. */
#include "counting.h"

#define COUNT	200000
#define SIZE	40000

static void *buffers[COUNT];

FIXTURE(spike) {
	struct tdma_allocator *a;
};

FIXTURE_VARIANT(spike) {
	size_t survivors;
	bool shuffled;
};

FIXTURE_VARIANT_ADD(spike, freed_in_order) { 0, false };
FIXTURE_VARIANT_ADD(spike, freed_at_random) { 0, true };
FIXTURE_VARIANT_ADD(spike, with_survivors) { 64, true };

FIXTURE_SETUP(spike)
{
	if (sizeof(size_t) < sizeof(uint64_t))
		SKIP(return, "this needs 8 GiB of addresses");
	self->a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = (size_t)(8ULL << 30));
	ASSERT_NE(NULL, self->a)
		TH_LOG("%s", tdma_last_error());
	memset(buffers, 0, sizeof(buffers));
}

FIXTURE_TEARDOWN(spike)
{
	close_empty(_metadata, self->a, 0);
}

/* Unlike the figure in "status", this one is exact. */
static int64_t resident_bytes(void)
{
	return number_in("/proc/self/smaps_rollup", "Anonymous:") * KIB;
}

static void shuffle(void)
{
	uint64_t seed = 1;

	for (size_t i = COUNT - 1; i; i--) {
		size_t other = next_random(&seed) % (i + 1);
		void *buffer = buffers[i];

		buffers[i] = buffers[other];
		buffers[other] = buffer;
	}
}

/* The second spike reuses the pages that the first gave back. */
TEST_F(spike, leaves_an_eighth_of_its_bookkeeping_at_most)
{
	const size_t survivors = variant->survivors;
	int64_t before = resident_bytes();

	for (int round = 0; round < 2; round++) {
		size_t first = round ? survivors : 0;
		int64_t resident;
		uint64_t counted;

		ASSERT_EQ(COUNT - first,
			  alloc_until_full(self->a, SIZE, buffers + first, COUNT - first));
		counted = stats_of(self->a).bookkeeping_bytes;
		resident = resident_bytes() - before;
		if (variant->shuffled)
			shuffle();
		EXPECT_EQ(0, free_all(buffers + survivors, COUNT - survivors));
		EXPECT_EQ(0, tdma_trim(self->a));
		TH_LOG("counted %ju, then %ju; resident %jd, then %jd", (uintmax_t)counted,
		       (uintmax_t)stats_of(self->a).bookkeeping_bytes, (intmax_t)resident,
		       (intmax_t)(resident_bytes() - before));
		EXPECT_LE(stats_of(self->a).bookkeeping_bytes, counted / 8);
		/* A sanitizer keeps memory of its own for all that was ever allocated. */
		if (!sanitized())
			EXPECT_LE(resident_bytes() - before, resident / 8);
		EXPECT_EQ(0, tdma_check(self->a));
	}
	EXPECT_EQ(0, free_all(buffers, survivors));
}

TEST_HARNESS_MAIN
