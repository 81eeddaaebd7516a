// SPDX-License-Identifier: GPL-2.0-only
/*
 * Give an allocator COUNT threads, fences, gaps, aligned buffers or fellow
 * allocators, have callgrind count some operations, and print how many those
 * were. Nothing is freed at the end.
 */
#include <stdio.h>
#include <string.h>
#include <valgrind/callgrind.h>

#include "player.h"
#include "subject.h"

#define PAIRS		20000
#define THREAD_PAIRS	200
#define FENCED_SIZE	(64 * KIB)

static struct {
	pthread_mutex_t turn;
	pthread_barrier_t all_warm;
	const struct step *steps;
	size_t started;
} crowd = { .turn = PTHREAD_MUTEX_INITIALIZER };

/* One thread at a time, or the count would depend on when Valgrind switches threads. */
static void *replace_in_turn(void *unused)
{
	void *live = NULL;
	struct lane lane = { .live = &live, .steps = crowd.steps };

	pthread_mutex_lock(&crowd.turn);
	lane.next = crowd.started++ * THREAD_PAIRS;
	replace(API_TDMA, &lane, THREAD_PAIRS, false);
	pthread_mutex_unlock(&crowd.turn);
	pthread_barrier_wait(&crowd.all_warm);

	pthread_mutex_lock(&crowd.turn);
	CALLGRIND_TOGGLE_COLLECT;
	replace(API_TDMA, &lane, THREAD_PAIRS, false);
	CALLGRIND_TOGGLE_COLLECT;
	pthread_mutex_unlock(&crowd.turn);
	pthread_barrier_wait(&crowd.all_warm);
	return NULL;
}

static size_t with_threads(size_t count, size_t smallest, size_t largest)
{
	pthread_t *threads = xcalloc(count, sizeof(*threads));

	crowd.steps = plan_steps(1, 1, smallest, largest);
	pthread_barrier_init(&crowd.all_warm, NULL, count);
	for (size_t i = 0; i < count; i++)
		threads[i] = start_thread(replace_in_turn, NULL);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return count * THREAD_PAIRS;
}

static size_t with_small_threads(size_t count)
{
	return with_threads(count, 64, 32 * KIB);
}

static size_t with_large_threads(size_t count)
{
	return with_threads(count, 32 * KIB, 2 * MIB);
}

static void *allocate_and_sleep(void *unused)
{
	put(API_TDMA, get(API_TDMA, 256));
	pthread_barrier_wait(&crowd.all_warm);
	/* The main thread never comes. */
	pthread_barrier_wait(&crowd.all_warm);
	return NULL;
}

static size_t with_sleepers(size_t count)
{
	pthread_barrier_init(&crowd.all_warm, NULL, count + 1);
	for (size_t i = 0; i < count; i++)
		start_thread(allocate_and_sleep, NULL);
	pthread_barrier_wait(&crowd.all_warm);
	spike(KIB, KIB);

	CALLGRIND_TOGGLE_COLLECT;
	for (size_t i = 0; i < PAIRS; i++)
		put(API_TDMA, get(API_TDMA, 256));
	CALLGRIND_TOGGLE_COLLECT;
	return PAIRS;
}

/* A fence's context is its number, and those up to this one have completed. */
static uintptr_t completed;

static bool has_completed(void *number)
{
	return (uintptr_t)number <= completed;
}

static void free_behind_fence(uintptr_t number, bool in_stream)
{
	void *buffer = get(API_TDMA, FENCED_SIZE), *context = (void *)number;
	int error = in_stream ? tdma_add_stream_fence(buffer, 1, has_completed, context) :
				tdma_add_fence(buffer, has_completed, context);

	if (error)
		errx(1, "%s", tdma_last_error());
	put(API_TDMA, buffer);
}

static size_t with_fences(size_t count)
{
	CALLGRIND_TOGGLE_COLLECT;
	for (size_t i = 1; i <= count; i++)
		free_behind_fence(i, false);
	CALLGRIND_TOGGLE_COLLECT;
	return count;
}

/* Fences hold a whole reserve, and only the oldest completes before each allocation. */
static size_t with_stream(size_t count)
{
	subject = open_allocator((struct tdma_options){
		.backend = TDMA_BACKEND_HOST,
		.reserve = count * FENCED_SIZE,
	});
	for (size_t i = 1; i <= count; i++)
		free_behind_fence(i, true);
	CALLGRIND_TOGGLE_COLLECT;
	for (completed = 1; completed <= PAIRS; completed++)
		free_behind_fence(count + completed, true);
	CALLGRIND_TOGGLE_COLLECT;
	return PAIRS;
}

static size_t with_gaps(size_t count)
{
	void **gaps = xcalloc(count, sizeof(*gaps));
	const size_t growths = 500;

	for (size_t i = 0; i < count; i++) {
		gaps[i] = get(API_TDMA, 40 * KIB);
		get(API_TDMA, 40 * KIB);
	}
	for (size_t i = 0; i < count; i++)
		put(API_TDMA, gaps[i]);
	CALLGRIND_TOGGLE_COLLECT;
	for (size_t i = 0; i < growths; i++)
		get(API_TDMA, 4 * MIB);
	CALLGRIND_TOGGLE_COLLECT;
	free(gaps);
	return growths;
}

static size_t with_aligned(size_t count)
{
	CALLGRIND_TOGGLE_COLLECT;
	for (size_t i = 0; i < count; i++)
		if (!tdma_alloc(subject, 4 * KIB, 64 * KIB))
			errx(1, "%s", tdma_last_error());
	CALLGRIND_TOGGLE_COLLECT;
	return count;
}

static void take_turns(struct tdma_allocator **allocators, size_t count, size_t pairs)
{
	for (size_t i = 0; i < pairs; i++) {
		subject = allocators[i % count];
		put(API_TDMA, get(API_TDMA, 256));
	}
}

static size_t with_allocators(size_t count)
{
	struct tdma_allocator **allocators = xcalloc(count, sizeof(struct tdma_allocator *));

	for (size_t i = 0; i < count; i++)
		allocators[i] = open_host_allocator(4 * MIB);
	take_turns(allocators, count, 4 * count);
	CALLGRIND_TOGGLE_COLLECT;
	take_turns(allocators, count, PAIRS);
	CALLGRIND_TOGGLE_COLLECT;
	free(allocators);
	return PAIRS;
}

static const struct {
	const char *name;
	size_t (*run)(size_t count);
} kinds[] = {
	{ "small-threads", with_small_threads },
	{ "large-threads", with_large_threads },
	{ "sleepers", with_sleepers },
	{ "fences", with_fences },
	{ "stream", with_stream },
	{ "gaps", with_gaps },
	{ "aligned", with_aligned },
	{ "allocators", with_allocators },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(argv[1], kinds[i].name) != 0)
			continue;
		subject = open_host_allocator(16 * GIB);
		printf("operations: %zu\n", kinds[i].run(size_argument(argv[2])));
		return 0;
	}
	errx(2, "usage: growth_worker %s COUNT",
	     "small-threads|large-threads|sleepers|fences|stream|gaps|aligned|allocators");
}
