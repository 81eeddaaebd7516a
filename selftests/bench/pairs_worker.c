// SPDX-License-Identifier: GPL-2.0-only
/*
 * One allocator's side of the "pairs" benchmark: 256 live buffers, of which a
 * random one is freed and allocated again at each step. For each byte on stdin
 * it runs one round, and prints the nanoseconds that a step took and whether
 * the scheduler disturbed it. To profile an allocator:
 *
 *   head -c 5000 /dev/zero | perf record pairs_worker tdma one 64 32K >/dev/null
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "measure.h"
#include "player.h"
#include "util.h"

#define LIVE		256
#define ALIGNMENT	64
/* Too long for a branch predictor to learn. */
#define STEPS		65536
/* Buffers go to the freeing thread in batches, so that the queue costs little. */
#define BATCH		32
#define BATCHES		8
/* Shorter than a time slice, so that most rounds run undisturbed. */
#define ROUND_NS	500e3
/* A warm-up goes through the steps twice, unless that takes longer than this. */
#define WARM_UP_NS	400e6
/* How long to go on repeating a round that was preempted. */
#define RETRY_NS	10e6

#define __cacheline_aligned __attribute__((aligned(128)))
#define __inlined __attribute__((always_inline))

struct step {
	uint32_t slot;
	uint32_t size;
};

struct thread {
	void *live[LIVE];
	struct step steps[STEPS];
	size_t next;
	void (*run)(struct thread *thread, size_t steps);
	double elapsed_ns;
	bool preempted;
} __cacheline_aligned;

static struct thread threads[2];
static unsigned int thread_count;
static struct tdma_allocator *allocator;
static size_t round_steps = (size_t)BATCH * BATCHES;
static pthread_barrier_t round_barrier;

static struct {
	__cacheline_aligned void *batches[BATCHES][BATCH];
	__cacheline_aligned atomic_size_t filled;
	__cacheline_aligned atomic_size_t emptied;
	__cacheline_aligned atomic_size_t arrivals;
} shared;

/* Each loop is compiled once for each value of @tdma, so both make plain calls. */
static inline __inlined void *get(bool tdma, size_t size)
{
	void *buffer;

	if (tdma) {
		buffer = tdma_alloc(allocator, size, ALIGNMENT);
		if (!buffer)
			errx(1, "%s", tdma_last_error());
	} else if (posix_memalign(&buffer, ALIGNMENT, size)) {
		errx(1, "cannot allocate %zu bytes", size);
	}
	return buffer;
}

static inline __inlined void put(bool tdma, void *buffer)
{
	if (!tdma)
		free(buffer);
	else if (tdma_free(buffer))
		errx(1, "tdma_free() refused a live buffer");
}

static inline __inlined void replace_with(bool tdma, struct thread *thread, size_t steps)
{
	size_t end = thread->next + steps;

	for (size_t i = thread->next; i < end; i++) {
		struct step step = thread->steps[i % STEPS];

		put(tdma, thread->live[step.slot]);
		thread->live[step.slot] = get(tdma, step.size);
	}
	thread->next = end;
}

static inline __inlined void produce_with(bool tdma, struct thread *thread, size_t steps)
{
	size_t first = shared.filled;

	for (size_t batch = first; batch < first + steps / BATCH; batch++) {
		while (batch - shared.emptied == BATCHES)
			continue;
		for (size_t i = 0; i < BATCH; i++) {
			struct step step = thread->steps[(batch * BATCH + i) % STEPS];

			shared.batches[batch % BATCHES][i] = thread->live[step.slot];
			thread->live[step.slot] = get(tdma, step.size);
		}
		atomic_store_explicit(&shared.filled, batch + 1, memory_order_release);
	}
}

static inline __inlined void consume_with(bool tdma, size_t steps)
{
	size_t first = shared.emptied;

	for (size_t batch = first; batch < first + steps / BATCH; batch++) {
		while (batch == shared.filled)
			continue;
		for (size_t i = 0; i < BATCH; i++)
			put(tdma, shared.batches[batch % BATCHES][i]);
		atomic_store_explicit(&shared.emptied, batch + 1, memory_order_release);
	}
}

static void replace(struct thread *thread, size_t steps)
{
	if (allocator)
		replace_with(true, thread, steps);
	else
		replace_with(false, thread, steps);
}

static void produce_or_consume(struct thread *thread, size_t steps)
{
	if (thread == threads && allocator)
		produce_with(true, thread, steps);
	else if (thread == threads)
		produce_with(false, thread, steps);
	else if (allocator)
		consume_with(true, steps);
	else
		consume_with(false, steps);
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
	thread->run(thread, round_steps);
	before = preemptions();
	spin_barrier();
	start = now_ns();
	thread->run(thread, round_steps);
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

/* Return: whether the round ran undisturbed. */
static bool run_round(double *step_ns)
{
	time_round(&threads[0]);
	*step_ns = fmax(threads[0].elapsed_ns, threads[1].elapsed_ns) / (double)round_steps;
	return !threads[0].preempted && !threads[1].preempted;
}

/* Also finds how many steps make a round. */
static void warm_up(void)
{
	double end = now_ns() + WARM_UP_NS, best_ns = INFINITY, step_ns;

	for (size_t done = 0; done < STEPS && now_ns() < end;) {
		run_round(&step_ns);
		done += round_steps;
		best_ns = fmin(best_ns, step_ns);
		round_steps = BATCH * (size_t)fmax(ROUND_NS / best_ns / BATCH, BATCHES);
	}
}

static void serve_rounds(void)
{
	while (getchar() != EOF) {
		double end = now_ns() + RETRY_NS, step_ns;
		bool undisturbed;

		do {
			undisturbed = run_round(&step_ns);
		} while (!undisturbed && now_ns() < end);
		printf("%f %d\n", step_ns, !undisturbed);
		fflush(stdout);
	}
}

/* Check where malloc comes from: the loader only warns if it cannot preload a library. */
static void choose_allocator(const char *name)
{
	Dl_info found;

	if (!strcmp(name, "tdma"))
		allocator = open_host_allocator(32 * GIB);
	else if (!dladdr(dlsym(RTLD_DEFAULT, "posix_memalign"), &found) ||
		 !strstr(found.dli_fname, name))
		errx(1, "posix_memalign() does not come from %s; is it installed?", name);
}

static void plan_steps(const char *pattern, size_t low, size_t high)
{
	bool remote = !strcmp(pattern, "remote");
	struct rng rng = rng_seed(1);

	thread_count = remote || !strcmp(pattern, "two") ? 2 : 1;
	if (thread_count == 1 && strcmp(pattern, "one") != 0)
		errx(2, "'%s' is not a pattern; use one, two or remote", pattern);
	if (low > UINT32_MAX || high > UINT32_MAX)
		errx(2, "sizes must be under 4G");

	for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
		thread->run = remote ? produce_or_consume : replace;
		for (size_t i = 0; i < STEPS; i++) {
			thread->steps[i].slot = rng_below(&rng, LIVE);
			thread->steps[i].size = rng_log_uniform(&rng, low, high);
		}
	}
}

int main(int argc, char **argv)
{
	pthread_t second;

	if (argc != 5)
		errx(2, "usage: pairs_worker tdma|LIBRARY one|two|remote SMALLEST LARGEST");
	choose_allocator(argv[1]);
	plan_steps(argv[2], size_argument(argv[3]), size_argument(argv[4]));

	pin_thread(0);
	pthread_barrier_init(&round_barrier, NULL, thread_count);
	if (thread_count == 2 && pthread_create(&second, NULL, second_thread, &threads[1]))
		errx(1, "cannot start a thread");
	warm_up();
	serve_rounds();
	return 0;
}
