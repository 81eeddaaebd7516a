// SPDX-License-Identifier: GPL-2.0-only
/* The textbook allocators that the benchmarks compare tdma with. */
#include <kselftest_harness.h>

/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "../bench/reference.c"

#define GET(buffer, size) { 0, size, buffer, false }
#define PUT(buffer, size) { 0, size, buffer, true }

static uint64_t smallest_pool(bool (*fits)(const struct trace *trace, uint64_t pool),
			      struct trace_event *events, size_t count)
{
	struct trace trace = { .events = events, .event_count = count, .buffer_count = count };
	uint64_t pool = TDMA_DEFAULT_ALIGN;

	while (!fits(&trace, pool))
		pool += TDMA_DEFAULT_ALIGN;
	return pool;
}

TEST(best_fit_rounds_to_the_alignment_and_the_buddy_to_a_power_of_two)
{
	struct trace_event events[] = { GET(0, 0), GET(1, 129), GET(2, 513) };

	EXPECT_EQ(64 + 192 + 576, smallest_pool(best_fit_runs, events, ARRAY_SIZE(events)));
	EXPECT_EQ(64 + 256 + 1024, smallest_pool(textbook_buddy_runs, events, ARRAY_SIZE(events)));
}

TEST(the_smallest_hole_is_taken_and_not_the_first)
{
	struct trace_event events[] = {
		GET(0, 256), GET(1, 64), GET(2, 128), GET(3, 64), PUT(0, 256), PUT(2, 128),
		GET(4, 128), GET(5, 256),
	};

	EXPECT_EQ(512, smallest_pool(best_fit_runs, events, ARRAY_SIZE(events)));
}

TEST(best_fit_merges_any_neighbours_and_the_buddy_only_buddies)
{
	struct trace_event events[] = {
		GET(0, 64), GET(1, 64), GET(2, 64), GET(3, 64), PUT(1, 64), PUT(2, 64), GET(4, 128),
		PUT(0, 64), PUT(3, 64), PUT(4, 128), GET(5, 256),
	};

	EXPECT_EQ(256, smallest_pool(best_fit_runs, events, ARRAY_SIZE(events)));
	EXPECT_LT(256, smallest_pool(textbook_buddy_runs, events, ARRAY_SIZE(events)));
}

TEST_HARNESS_MAIN
