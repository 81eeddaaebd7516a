// SPDX-License-Identifier: GPL-2.0-only
/* The benchmarks' instruments: their statistics and their system call counter. */
#include <kselftest_harness.h>

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../bench/measure.c"
#include "../bench/syscalls.c"
/* NOLINTEND(bugprone-suspicious-include) */

TEST(an_outlier_moves_neither_median_nor_spread)
{
	double odd[] = { 12, 1e9, 8, 10, 7 }, even[] = { 4, 1, 3, 2 };
	struct summary summary = summarize(odd, ARRAY_SIZE(odd));

	EXPECT_TRUE(summary.median == 10);
	EXPECT_TRUE(summary.spread == 0.2);
	EXPECT_TRUE(summarize(even, ARRAY_SIZE(even)).median == 2.5);
}

static double note_turn(void *order, size_t contender)
{
	static const double times[] = { 1, 9, 5 };

	((char *)order)[strlen(order)] = (char)('a' + contender);
	return times[contender];
}

TEST(contenders_take_turns_to_go_first)
{
	struct summary results[3];
	char order[16] = {};

	interleave(note_turn, order, 3, 3, results);
	EXPECT_STREQ("abcbcacab", order);
	EXPECT_TRUE(results[1].median == 9);
	EXPECT_EQ(2, fastest_peer(results, 3));
}

static void make_calls(void *count)
{
	for (long i = 0; i < *(long *)count; i++)
		syscall(SYS_getppid);
}

TEST(only_the_works_system_calls_are_counted)
{
	for (long made = 0; made < 4; made++) {
		long counted = count_syscalls(make_calls, make_calls, &made);

		if (counted < 0)
			SKIP(return, "no seccomp listener: %s", strerror((int)-counted));
		EXPECT_EQ(made, counted);
	}
}

TEST_HARNESS_MAIN
