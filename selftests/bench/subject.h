/* SPDX-License-Identifier: GPL-2.0-only */
/* The allocator that a worker measures, and the steps that it replays. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include <tdma/tdma.h>

#include "util.h"

/* Too many for a branch predictor to learn. */
#define STEPS		65536

#define __cacheline_aligned __attribute__((aligned(128)))
#define __inlined __attribute__((always_inline))

/* Each loop is compiled once for each of these that it uses, so that all make plain calls. */
enum api { API_TDMA, API_MEMALIGN, API_MALLOC };

#define CALL_WITH(api, function, ...) function(api, __VA_ARGS__)
/* Call a function with API_TDMA as its first argument, or with @peer_api in a peer's worker. */
#define WITH_API(peer_api, ...) \
	(subject ? CALL_WITH(API_TDMA, __VA_ARGS__) : CALL_WITH(peer_api, __VA_ARGS__))

/* Free the buffer in @slot, and put one of @size bytes there. */
struct step {
	uint32_t slot;
	uint32_t size;
};

/* NULL in a peer's worker. */
extern struct tdma_allocator *subject;

/* @name is "tdma", or the library that malloc() must come from. */
void choose_subject(const char *name);

/* Return: STEPS steps over @slots slots, the same in every worker. */
struct step *plan_steps(unsigned short seed, size_t slots, size_t smallest, size_t largest);

/* Allocate 16,384 buffers, or 8 GiB if that is less, and free 99% of them at random. */
void spike(size_t smallest, size_t largest);

static inline __inlined void *get(enum api api, size_t size)
{
	void *buffer;

	if (api == API_TDMA)
		buffer = tdma_alloc(subject, size, TDMA_DEFAULT_ALIGN);
	else if (api == API_MALLOC)
		buffer = malloc(size);
	else if (posix_memalign(&buffer, TDMA_DEFAULT_ALIGN, size))
		buffer = NULL;
	if (!buffer)
		errx(1, "cannot allocate %zu bytes. %s", size, tdma_last_error());
	return buffer;
}

/* A malloc touches a small buffer's first line anyway, so tdma is made to pay for that too. */
static inline __inlined void *get_written(enum api api, size_t size)
{
	char *buffer = get(api, size);

	*buffer = 1;
	return buffer;
}

static inline __inlined void put(enum api api, void *buffer)
{
	if (api != API_TDMA)
		free(buffer);
	else if (tdma_free(buffer))
		errx(1, "tdma_free() refused a live buffer");
}

/* One thread's buffers, and its place in the steps. */
struct lane {
	void **live;
	const struct step *steps;
	size_t next;
};

static inline __inlined void replace(enum api api, struct lane *lane, size_t count, bool write)
{
	const struct step *steps = lane->steps;
	size_t end = lane->next + count;
	void **live = lane->live;

	for (size_t i = lane->next; i < end; i++) {
		struct step step = steps[i % STEPS];

		put(api, live[step.slot]);
		live[step.slot] = write ? get_written(api, step.size) : get(api, step.size);
	}
	lane->next = end;
}

/* Start the @nth of @count lanes at its own place in @steps, with @slots empty slots. */
void lane_init(struct lane *lane, const struct step *steps, size_t slots, size_t nth, size_t count);

#endif /* BENCH_SUBJECT_H */
