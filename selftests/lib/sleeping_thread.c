// SPDX-License-Identifier: GPL-2.0-only
/* What threads keep while they sleep is bounded, in whatever order and wherever they freed it. */
#include <sched.h>

#include "lib_batch.h"

#define KEPT_BY_THREAD		(16 * MIB)
#define KEPT_BY_PROCESSOR	(8 * MIB)

/*
 * The bytes that are neither idle nor returned. On a pool, those are what another client cannot
 * get. The host backend has no other client, so ask for granules without flushing the caches.
 */
static size_t kept_bytes(struct tdma_allocator *a)
{
	struct tdma_allocator *taker = on_device() ? tdma_open(NULL) : a;
	size_t granules = stats_of(a).bytes_total / GRANULE, got = 0;
	void **taken = calloc(granules, sizeof(*taken));

	while (got < granules &&
	       (taken[got] = tdma_alloc_flags(taker, GRANULE, GRANULE, TDMA_ALLOC_NO_RETRY)))
		got++;
	must(!free_all(taken, got), "a free");
	free(taken);
	if (taker != a)
		tdma_close(taker);
	return (granules - got) * GRANULE;
}

static void expect_kept(struct __test_metadata *_metadata, struct tdma_allocator *a, size_t most)
{
	size_t kept;

	EXPECT_EQ(0, stats_of(a).bytes_in_use);
	kept = kept_bytes(a);
	TH_LOG("%zu MiB are kept", kept / MIB);
	EXPECT_LE(kept, most);
}

FIXTURE(orders) {
	struct tdma_allocator *a;
	struct member *crew;
	struct batch all;
};

FIXTURE_VARIANT(orders) {
	size_t smallest, largest;
	size_t threads;		/* the first allocates, and the last frees */
};

FIXTURE_VARIANT_ADD(orders, one_size) { 8 * KIB, 8 * KIB, 1 };
FIXTURE_VARIANT_ADD(orders, mixed_sizes) { 64, 32 * KIB, 1 };
FIXTURE_VARIANT_ADD(orders, freed_by_another) { 64, 32 * KIB, 2 };

/* Take three quarters of the pool. */
static void fill_most_of_pool(void *argument)
{
	struct batch *batch = argument;
	size_t wanted = stats_of(batch->a).bytes_total / 4 * 3, count = 0;

	for (size_t bytes = 0; bytes < wanted && count < batch->count; count++) {
		replace_slot(batch, count);
		bytes += tdma_allocated_size(batch->buffers[count]);
	}
	batch->count = count;
}

FIXTURE_SETUP(orders)
{
	ASSERT_TRUE(EVENTUALLY(!pool_counter("quarantined_bytes")));
	self->a = tdma_open(NULL);
	self->crew = crew_start(variant->threads);
	self->all = new_batch(self->a, 128 * KIB, variant->smallest, variant->largest);
	run_job(self->crew, fill_most_of_pool, &self->all);
}

FIXTURE_TEARDOWN(orders)
{
	crew_end(self->crew, variant->threads);
	end_batch(&self->all);
	close_empty(_metadata, self->a, 0);
}

#define LAST_THREAD (&self->crew[variant->threads - 1])

TEST_F(orders, as_allocated)
{
	run_job(LAST_THREAD, empty_batch, &self->all);
	expect_kept(_metadata, self->a, variant->threads * KEPT_BY_THREAD);
}

TEST_F(orders, at_random)
{
	shuffle_batch(&self->all);
	run_job(LAST_THREAD, empty_batch, &self->all);
	expect_kept(_metadata, self->a, variant->threads * KEPT_BY_THREAD);
}

/* Move one buffer of each granule from @all to a batch of their own. */
static struct batch one_from_each_granule(struct batch *all)
{
	size_t granules = stats_of(all->a).bytes_total / GRANULE;
	struct batch chosen = new_batch(all->a, granules, 0, 0);

	for (size_t i = 0; i < all->count; i++) {
		void **slot = &chosen.buffers[(uintptr_t)all->buffers[i] / GRANULE % granules];

		if (!*slot) {
			*slot = all->buffers[i];
			all->buffers[i] = NULL;
		}
	}
	return chosen;
}

/* Steady work first earns each thread the largest cache that it can have. */
TEST_F(orders, last_one_in_each_granule_after_steady_work)
{
	struct batch steady = new_batch(self->a, 256, variant->smallest, variant->largest), last;

	shuffle_batch(&self->all);
	last = one_from_each_granule(&self->all);
	run_job(LAST_THREAD, empty_batch, &self->all);
	steady.steps = 20000;
	for (size_t i = 0; i < variant->threads; i++) {
		run_job(&self->crew[i], churn_batch, &steady);
		run_job(&self->crew[i], empty_batch, &steady);
	}
	run_job(LAST_THREAD, empty_batch, &last);
	expect_kept(_metadata, self->a, variant->threads * KEPT_BY_THREAD);
	end_batch(&steady);
	end_batch(&last);
}

/* Each of the last buffers is replaced before it goes, so that its block is one in steady use. */
TEST_F(orders, last_one_in_each_granule_during_steady_work)
{
	struct batch last = one_from_each_granule(&self->all);

	last.smallest = variant->smallest;
	last.largest = variant->largest;
	last.steps = 20000;
	run_job(LAST_THREAD, churn_batch, &last);
	run_job(LAST_THREAD, empty_batch, &self->all);
	run_job(LAST_THREAD, churn_batch, &last);
	run_job(LAST_THREAD, empty_batch, &last);
	expect_kept(_metadata, self->a, variant->threads * KEPT_BY_THREAD);
	end_batch(&last);
}

/* The threads that contended have ended, so what is left is the processors', and this thread's. */
TEST_F(lib, contention_for_large_buffers_keeps_little_more)
{
	struct batch batches[4];
	struct member *crew = crew_start(ARRAY_SIZE(batches));
	cpu_set_t cpus;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(cpus), &cpus));
	for (size_t i = 0; i < ARRAY_SIZE(batches); i++) {
		batches[i] = new_batch(self->a, 64, 33 * KIB, MIB);
		batches[i].steps = 30000;
		batches[i].seed = i;
		begin_job(&crew[i], churn_batch, &batches[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(batches); i++) {
		await_job(&crew[i]);
		run_job(&crew[i], empty_batch, &batches[i]);
		end_batch(&batches[i]);
	}
	crew_end(crew, ARRAY_SIZE(batches));
	expect_kept(_metadata, self->a, KEPT_BY_THREAD + CPU_COUNT(&cpus) * KEPT_BY_PROCESSOR);
}

/* The bytes reserved after 64 batches, which @consumers threads free in turn; or else this one. */
static uint64_t heap_after_batches(size_t consumers, size_t smallest, size_t largest)
{
	struct batch batch = new_batch(tdma_open(NULL), 1024, smallest, largest);
	struct member *crew = crew_start(consumers);
	uint64_t reserved;

	for (size_t round = 0; round < 64; round++) {
		fill_batch(&batch);
		if (consumers)
			run_job(&crew[round % consumers], empty_batch, &batch);
		else
			empty_batch(&batch);
	}
	reserved = stats_of(batch.a).bytes_reserved;
	crew_end(crew, consumers);
	end_batch(&batch);
	tdma_close(batch.a);
	return reserved;
}

TEST(consumers_that_never_allocate_do_not_inflate_the_heap)
{
	static const size_t bands[][2] = { { 256, 256 }, { 16 * KIB, 16 * KIB }, { 64, 32 * KIB } };

	for (size_t i = 0; i < ARRAY_SIZE(bands); i++) {
		uint64_t alone = heap_after_batches(0, bands[i][0], bands[i][1]);

		for (size_t consumers = 1; consumers <= 32; consumers *= 32) {
			uint64_t heap = heap_after_batches(consumers, bands[i][0], bands[i][1]);

			/* Each may hold back one unfinished batch of frees. */
			EXPECT_LE(heap, alone + GRANULE + consumers * 256 * KIB)
				TH_LOG("up to %zu bytes, %zu consumers", bands[i][1], consumers);
		}
	}
}

int main(int argc, char **argv)
{
	setenv("TDMA_HOST_SIZE", "512M", 1);
	return test_harness_run(argc, argv);
}
