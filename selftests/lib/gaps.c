// SPDX-License-Identifier: GPL-2.0-only
/* Ten times the free gaps cost an allocation at most 1.5 times the instructions. */
#include "counting.h"

#define FEW	400
#define MANY	(10 * FEW)
#define STEPS	200

static void *buffers[3 * MANY];

/* Runs in an empty allocator, leaves its buffers in buffers[], and returns what one step cost. */
typedef uint64_t scenario_t(struct __test_metadata *_metadata, struct tdma_allocator *a,
			    size_t count);

static uint64_t cost_of(struct __test_metadata *_metadata, scenario_t *scenario, size_t count)
{
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST,
					     .host_size = (size_t)(16ULL << 30));
	uint64_t cost;

	ASSERT_NE(NULL, a)
		TH_LOG("%s", tdma_last_error());
	memset(buffers, 0, sizeof(buffers));
	cost = scenario(_metadata, a, count);
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, a, 0);
	return cost;
}

static void expect_level(struct __test_metadata *_metadata, scenario_t *scenario)
{
	uint64_t few, many;

	if (why_not_counting())
		SKIP(return, "%s", why_not_counting());
	if (sizeof(size_t) < sizeof(uint64_t))
		SKIP(return, "this needs 16 GiB of addresses");
	few = cost_of(_metadata, scenario, FEW);
	many = cost_of(_metadata, scenario, MANY);
	TH_LOG("%ju instructions with %d, %ju with %d", (uintmax_t)few, FEW, (uintmax_t)many, MANY);
	EXPECT_LE(many, few * 3 / 2);
}

static uint64_t cost_of_each(size_t steps)
{
	return stop_counting().instructions / (steps ?: 1);
}

static void allocate(struct __test_metadata *_metadata, struct tdma_allocator *a, size_t slot,
		     size_t size, size_t align)
{
	buffers[slot] = tdma_alloc(a, size, align);
	ASSERT_NE(NULL, buffers[slot])
		TH_LOG("%s", tdma_last_error());
	ASSERT_EQ(0, (uintptr_t)buffers[slot] % align);
}

static void release(struct __test_metadata *_metadata, size_t slot)
{
	ASSERT_EQ(0, tdma_free(buffers[slot]));
	buffers[slot] = NULL;
}

/* Leaves the even slots below 2 * @count empty, as gaps of @size bytes. */
static void make_gaps(struct __test_metadata *_metadata, struct tdma_allocator *a, size_t count,
		      size_t size)
{
	for (size_t i = 0; i < 2 * count; i++)
		allocate(_metadata, a, i, i % 2 ? 33 * KIB + 64 : size, 64);
	for (size_t i = 0; i < 2 * count; i += 2)
		release(_metadata, i);
}

static uint64_t fill_with_one_alignment(struct __test_metadata *_metadata, struct tdma_allocator *a,
					size_t count)
{
	start_counting();
	for (size_t i = 0; i < count; i++)
		allocate(_metadata, a, i, 4 * KIB, 64 * KIB);
	return cost_of_each(count);
}

TEST(small_buffers_with_a_large_alignment)
{
	expect_level(_metadata, fill_with_one_alignment);
}

static uint64_t fill_with_any_alignment(struct __test_metadata *_metadata, struct tdma_allocator *a,
					size_t count)
{
	uint64_t seed = 1;

	start_counting();
	for (size_t i = 0; i < 3 * count; i++) {
		size_t size = random_size(&seed, 18);

		allocate(_metadata, a, i, size, 8 * KIB << next_random(&seed) % 8);
	}
	return cost_of_each(3 * count);
}

TEST(mixed_sizes_and_alignments)
{
	expect_level(_metadata, fill_with_any_alignment);
}

/* One gap in eight has room. When those and the heap's last granule are full, it must not grow. */
static uint64_t reuse_among_misfits(struct __test_metadata *_metadata, struct tdma_allocator *a,
				    size_t count)
{
	const size_t size = 56 * KIB, align = 64 * KIB;
	uint64_t reserved, cost;
	size_t taken = 0, slot = 0;

	make_gaps(_metadata, a, count, 64 * KIB);
	reserved = stats_of(a).bytes_reserved;
	while (stats_of(a).bytes_reserved == reserved)
		allocate(_metadata, a, 2 * taken++, size, align);
	ASSERT_LT(count / 10, taken);
	release(_metadata, 2 * --taken);
	EXPECT_EQ(0, tdma_trim(a));
	start_counting();
	for (int step = 0; step < STEPS; step++) {
		release(_metadata, 2 * slot);
		allocate(_metadata, a, 2 * slot, size, align);
		slot = slot + 1 < taken ? slot + 1 : 0;
	}
	cost = cost_of_each(STEPS);
	EXPECT_EQ(reserved, stats_of(a).bytes_reserved);
	return cost;
}

TEST(a_freed_aligned_buffer_is_found_among_misaligned_gaps)
{
	expect_level(_metadata, reuse_among_misfits);
}

/* The gaps have hundreds of sizes, and none is so large that it must hold an aligned address. */
static uint64_t reuse_a_granule(struct __test_metadata *_metadata, struct tdma_allocator *a,
				size_t count)
{
	uint64_t seed = 3;

	allocate(_metadata, a, count, GRANULE, GRANULE);
	for (size_t i = 0; i < count; i++)
		allocate(_metadata, a, i, 33 * KIB + next_random(&seed) % MIB, 64);
	for (size_t i = 1; i < count; i += 2)
		if ((uintptr_t)buffers[i] % GRANULE < MIB / 2)
			release(_metadata, i);
	start_counting();
	for (int step = 0; step < STEPS; step++) {
		release(_metadata, count);
		allocate(_metadata, a, count, 4 * KIB, GRANULE);
	}
	return cost_of_each(STEPS);
}

TEST(an_alignment_larger_than_every_gap)
{
	expect_level(_metadata, reuse_a_granule);
}

static uint64_t grow_past_gaps(struct __test_metadata *_metadata, struct tdma_allocator *a,
			       size_t count)
{
	make_gaps(_metadata, a, count, 3 * MIB);
	start_counting();
	for (size_t step = 0; step < STEPS; step++)
		allocate(_metadata, a, 2 * step, 8 * MIB, 64);
	return cost_of_each(STEPS);
}

TEST(growing_a_heap_that_has_gaps)
{
	expect_level(_metadata, grow_past_gaps);
}

int main(int argc, char **argv)
{
	return run_counting(argc, argv);
}
