/* SPDX-License-Identifier: GPL-2.0-only */
/* A batch of buffers, and jobs on it that any thread can run. A failed call ends the test. */
#ifndef SELFTESTS_LIB_BATCH_H
#define SELFTESTS_LIB_BATCH_H

#include "crew.h"
#include "lib_test.h"

struct batch {
	struct tdma_allocator *a;
	size_t smallest, largest;
	size_t count;
	void **buffers;		/* NULL where there is none */
	size_t steps;		/* for churn_batch() */
	uint64_t seed;
};

static inline _Noreturn void give_up(const char *what)
{
	fprintf(stderr, "# %s failed: %s\n", what, tdma_last_error());
	_exit(KSFT_FAIL);
}

#define must(succeed, what) ((succeed) ? (void)0 : give_up(what))

/* Every doubling between the two is about as likely as any other. */
static inline size_t size_between(uint64_t *seed, size_t smallest, size_t largest)
{
	unsigned int doublings = 63 - __builtin_clzll(largest / smallest);
	size_t low = doublings ? smallest << next_random(seed) % doublings : smallest;

	return low + next_random(seed) % ((doublings ? low : largest - low) + 1);
}

static inline struct batch new_batch(struct tdma_allocator *a, size_t count, size_t smallest,
				     size_t largest)
{
	struct batch batch = { .a = a, .smallest = smallest, .largest = largest, .count = count,
			       .buffers = calloc(count, sizeof(void *)), .seed = count };

	must(a && batch.buffers, "making a batch");
	return batch;
}

static inline void *next_buffer(struct batch *batch)
{
	size_t size = size_between(&batch->seed, batch->smallest, batch->largest);

	return tdma_alloc(batch->a, size, 0);
}

static inline void free_slot(struct batch *batch, size_t slot)
{
	must(!batch->buffers[slot] || !tdma_free(batch->buffers[slot]), "a free");
	batch->buffers[slot] = NULL;
}

static inline void replace_slot(struct batch *batch, size_t slot)
{
	free_slot(batch, slot);
	batch->buffers[slot] = next_buffer(batch);
	must(batch->buffers[slot], "an allocation");
}

static inline void fill_batch(void *argument)
{
	struct batch *batch = argument;

	for (size_t i = 0; i < batch->count; i++)
		replace_slot(batch, i);
}

static inline void churn_batch(void *argument)
{
	struct batch *batch = argument;

	for (size_t i = 0; i < batch->steps; i++)
		replace_slot(batch, next_random(&batch->seed) % batch->count);
}

static inline void empty_batch(void *argument)
{
	struct batch *batch = argument;

	for (size_t i = 0; i < batch->count; i++)
		free_slot(batch, i);
}

static inline void shuffle_batch(struct batch *batch)
{
	for (size_t left = batch->count; left > 1; left--) {
		size_t chosen = next_random(&batch->seed) % left;
		void *buffer = batch->buffers[chosen];

		batch->buffers[chosen] = batch->buffers[left - 1];
		batch->buffers[left - 1] = buffer;
	}
}

/* Free 99% of a full batch, at random. */
static inline void thin_batch(struct batch *batch)
{
	shuffle_batch(batch);
	for (size_t i = batch->count / 100; i < batch->count; i++)
		free_slot(batch, i);
}

static inline void end_batch(struct batch *batch)
{
	empty_batch(batch);
	free(batch->buffers);
}

#endif /* SELFTESTS_LIB_BATCH_H */
