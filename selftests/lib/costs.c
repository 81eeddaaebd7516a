// SPDX-License-Identifier: GPL-2.0-only
/* A small buffer costs the same after a spike, and with any number of threads or allocators. */
#include "counting.h"
#include "lib_batch.h"

/* Instructions may grow by this much with ten times, or more, of something. */
#define LEVEL 1.5

static double instructions_a_pair(struct batch *batch)
{
	churn_batch(batch);
	start_counting();
	churn_batch(batch);
	return (double)stop_counting().instructions / (double)batch->steps;
}

static void expect_level(struct __test_metadata *_metadata, double before, double after)
{
	TH_LOG("%.0f instructions a pair became %.0f", before, after);
	EXPECT_TRUE(after <= LEVEL * before);
}

FIXTURE(spike) {
};

FIXTURE_VARIANT(spike) {
	size_t sleepers, smallest, largest;
};

FIXTURE_VARIANT_ADD(spike, alone) { 0, KIB, KIB };
FIXTURE_VARIANT_ADD(spike, 64_sleepers) { 64, KIB, KIB };
FIXTURE_VARIANT_ADD(spike, 512_sleepers) { 512, KIB, KIB };
FIXTURE_VARIANT_ADD(spike, mixed_sizes) { 64, 64, 32 * KIB };

FIXTURE_SETUP(spike)
{
	if (why_not_counting())
		SKIP(return, "%s", why_not_counting());
}

FIXTURE_TEARDOWN(spike)
{
}

TEST_F(spike, leaves_a_pair_as_cheap_as_before)
{
	struct tdma_allocator *a = tdma_open(NULL);
	struct batch spike = new_batch(a, 16384, variant->smallest, variant->largest);
	struct batch pairs = new_batch(a, 1, 256, 256), theirs = new_batch(a, 4, 64, KIB);
	struct member *crew = crew_start(variant->sleepers);
	double before;

	pairs.steps = 1000;
	before = instructions_a_pair(&pairs);
	for (size_t i = 0; i < variant->sleepers; i++)
		run_job(&crew[i], fill_batch, &theirs);
	fill_batch(&spike);
	thin_batch(&spike);
	expect_level(_metadata, before, instructions_a_pair(&pairs));

	crew_end(crew, variant->sleepers);
	end_batch(&theirs);
	end_batch(&pairs);
	end_batch(&spike);
	close_empty(_metadata, a, 0);
}

/* Each thread in turn replaces its one live buffer @steps times. That includes its first. */
static double cost_with_threads(size_t count, size_t steps)
{
	struct batch *batches = calloc(count, sizeof(*batches));
	struct tdma_allocator *a = tdma_open(NULL);
	struct member *crew = crew_start(count);
	struct work work;

	for (size_t i = 0; i < count; i++) {
		batches[i] = new_batch(a, 1, 64, 32 * KIB);
		batches[i].steps = steps;
		batches[i].seed = i;
	}
	start_counting();
	for (size_t i = 0; i < count; i++)
		run_job(&crew[i], churn_batch, &batches[i]);
	work = stop_counting();

	crew_end(crew, count);
	for (size_t i = 0; i < count; i++)
		end_batch(&batches[i]);
	free(batches);
	tdma_close(a);
	return (double)work.instructions / (double)(count * steps);
}

TEST(a_pair_costs_the_same_on_512_threads)
{
	if (why_not_counting())
		SKIP(return, "%s", why_not_counting());
	expect_level(_metadata, cost_with_threads(2, 300), cost_with_threads(512, 300));
}

static void take_turns(struct batch *batches, size_t count, size_t pairs)
{
	for (size_t i = 0; i < pairs; i++)
		replace_slot(&batches[i % count], 0);
}

static double cost_with_allocators(size_t count)
{
	struct batch *batches = calloc(count, sizeof(*batches));
	const size_t pairs = 4096;
	struct work work;

	for (size_t i = 0; i < count; i++)
		batches[i] = new_batch(OPEN_WITH(.host_size = 2 * GRANULE), 1, 256, 256);
	take_turns(batches, count, 2 * count);
	start_counting();
	take_turns(batches, count, pairs);
	work = stop_counting();

	for (size_t i = 0; i < count; i++) {
		end_batch(&batches[i]);
		tdma_close(batches[i].a);
	}
	free(batches);
	return (double)work.instructions / (double)pairs;
}

TEST(a_pair_costs_the_same_on_2048_allocators_in_turn)
{
	if (why_not_counting())
		SKIP(return, "%s", why_not_counting());
	expect_level(_metadata, cost_with_allocators(2), cost_with_allocators(2048));
}

FIXTURE(handover) {
};

FIXTURE_VARIANT(handover) {
	size_t smallest, largest;
	bool shuffled;
};

FIXTURE_VARIANT_ADD(handover, one_size) { 256, 256, false };
FIXTURE_VARIANT_ADD(handover, shuffled) { 256, 256, true };
FIXTURE_VARIANT_ADD(handover, mixed_sizes) { 64, 4 * KIB, false };

FIXTURE_SETUP(handover)
{
	if (why_not_counting())
		SKIP(return, "%s", why_not_counting());
}

FIXTURE_TEARDOWN(handover)
{
}

/* Whatever two threads share, they reach through an atomic instruction or a system call. */
TEST_F(handover, frees_from_another_thread_go_back_in_batches)
{
	struct tdma_allocator *a = tdma_open(NULL);
	struct batch batch = new_batch(a, 8192, variant->smallest, variant->largest);
	struct member *consumer = crew_start(1);
	struct work work;

	for (int round = 0; round < 3; round++) {
		fill_batch(&batch);
		if (variant->shuffled)
			shuffle_batch(&batch);
		start_counting();
		run_job(consumer, empty_batch, &batch);
		work = stop_counting();
	}
	TH_LOG("%zu frees took %ju atomic instructions and %ju system calls", batch.count,
	       (uintmax_t)work.atomics, (uintmax_t)work.syscalls);
	EXPECT_LE(work.atomics, batch.count / 8);
	EXPECT_LE(work.syscalls, batch.count / 256);

	crew_end(consumer, 1);
	end_batch(&batch);
	close_empty(_metadata, a, 0);
}

int main(int argc, char **argv)
{
	return run_counting(argc, argv);
}
