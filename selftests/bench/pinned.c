// SPDX-License-Identifier: GPL-2.0-only
/*
 * One or two threads, each on a CPU of its own, timed by the wall clock. There
 * are 256 live buffers for each thread that allocates, of which a random one is
 * replaced at each step.
 */
#include <stdatomic.h>
#include <sys/resource.h>

#include "measure.h"
#include "subject.h"
#include "workload.h"

#define LIVE		256
/* Buffers go to the freeing thread in batches, so that the queue costs little. */
#define BATCH		32
#define BATCHES		8
/* Shorter than a time slice, so that most rounds run undisturbed. */
#define ROUND_NS	500e3
/* How long to go on repeating a round that was preempted. */
#define RETRY_NS	10e6

struct thread {
	struct lane lane;
	double elapsed_ns;
	bool preempted;
} __cacheline_aligned;

static struct thread threads[2];
static unsigned int thread_count;
static void (*run)(struct thread *thread, size_t steps);
static size_t round_steps = (size_t)BATCH * BATCHES;
static pthread_barrier_t round_barrier;

static struct {
	__cacheline_aligned void *batches[BATCHES][BATCH];
	__cacheline_aligned atomic_size_t filled;
	__cacheline_aligned atomic_size_t emptied;
	__cacheline_aligned atomic_size_t arrivals;
} shared;

static inline __inlined void produce(enum api api, struct lane *lane, size_t steps)
{
	size_t first = shared.filled;

	for (size_t batch = first; batch < first + steps / BATCH; batch++) {
		while (batch - shared.emptied == BATCHES)
			continue;
		for (size_t i = 0; i < BATCH; i++) {
			struct step step = lane->steps[(batch * BATCH + i) % STEPS];

			shared.batches[batch % BATCHES][i] = lane->live[step.slot];
			lane->live[step.slot] = get(api, step.size);
		}
		atomic_store_explicit(&shared.filled, batch + 1, memory_order_release);
	}
}

static inline __inlined void consume(enum api api, size_t steps)
{
	size_t first = shared.emptied;

	for (size_t batch = first; batch < first + steps / BATCH; batch++) {
		while (batch == shared.filled)
			continue;
		for (size_t i = 0; i < BATCH; i++)
			put(api, shared.batches[batch % BATCHES][i]);
		atomic_store_explicit(&shared.emptied, batch + 1, memory_order_release);
	}
}

static void replace_own(struct thread *thread, size_t steps)
{
	WITH_API(API_MEMALIGN, replace, &thread->lane, steps, false);
}

static void produce_or_consume(struct thread *thread, size_t steps)
{
	if (thread == threads)
		WITH_API(API_MEMALIGN, produce, &thread->lane, steps);
	else
		WITH_API(API_MEMALIGN, consume, steps);
}

/* A barrier that spins, since a thread that slept would start late. */
static void spin_barrier(void)
{
	size_t arrival = atomic_fetch_add(&shared.arrivals, 1);

	while (shared.arrivals < (arrival / thread_count + 1) * thread_count)
		continue;
}

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/*
 * Times by the wall clock, as CPU time would hide the wait for a lock. The
 * untimed steps bring back the cache lines that the other contenders evicted.
 */
static void time_round(struct thread *thread)
{
	double start;
	long before;

	pthread_barrier_wait(&round_barrier);
	spin_barrier();
	run(thread, round_steps);
	before = preemptions();
	spin_barrier();
	start = now_ns();
	run(thread, round_steps);
	thread->elapsed_ns = now_ns() - start;
	thread->preempted = preemptions() != before;
	pthread_barrier_wait(&round_barrier);
}

static void *second_thread(void *thread)
{
	pin_thread(1);
	for (;;)
		time_round(thread);
	return NULL;
}

static struct round try_round(void)
{
	time_round(&threads[0]);
	return (struct round){
		fmax(threads[0].elapsed_ns, threads[1].elapsed_ns) / (double)round_steps,
		threads[0].preempted || threads[1].preempted,
	};
}

struct round pinned_round(void)
{
	double end = now_ns() + RETRY_NS;
	struct round round;

	do {
		round = try_round();
	} while (round.disturbed && now_ns() < end);
	return round;
}

/* Go through the steps twice, and find how many make a round. */
static void warm_up(void)
{
	double end = now_ns() + WARM_UP_NS, best_ns = INFINITY;

	for (size_t done = 0; done < STEPS && now_ns() < end;) {
		best_ns = fmin(best_ns, try_round().pair_ns);
		done += round_steps;
		round_steps = BATCH * (size_t)fmax(ROUND_NS / best_ns / BATCH, BATCHES);
	}
}

static void start(const struct plan *plan)
{
	thread_count = plan->threads;
	for (unsigned int i = 0; i < thread_count; i++)
		lane_init(&threads[i].lane, plan_steps(i + 1, LIVE, plan->smallest, plan->largest),
			  LIVE, 0, 1);
	pin_thread(0);
	pthread_barrier_init(&round_barrier, NULL, thread_count);
	if (thread_count == 2)
		start_thread(second_thread, &threads[1]);
	warm_up();
}

void start_replacing(const struct plan *plan)
{
	run = replace_own;
	start(plan);
}

void start_remote(const struct plan *plan)
{
	run = produce_or_consume;
	start(plan);
}
