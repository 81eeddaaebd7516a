// SPDX-License-Identifier: GPL-2.0-only
/*
 * Any number of threads, dealt out to the CPUs, that sleep between rounds. Each
 * measures its own processor time, which leaves out starting and waking it.
 */
#include <semaphore.h>
#include <time.h>

#include "measure.h"
#include "subject.h"
#include "workload.h"

/* In all the threads together. */
#define LIVE		512
#define ROUND_NS	24e6
#define WARM_UP_STEPS	(16 * STEPS)

#define BATCH		4096
#define BATCHES		4

/* From a producer to its consumer. */
struct queue {
	void *batches[BATCHES][BATCH];
	sem_t filled, emptied;
};

struct thread {
	struct lane lane;
	struct queue *queue;
	size_t pairs;		/* that it began in the last round */
	double cpu_ns;
} __cacheline_aligned;

static struct thread *threads;
static unsigned int thread_count;
/* Return: how many buffers it allocated. */
static size_t (*run)(struct thread *thread, size_t steps);
/* A thread's steps in a round, which are a multiple of the unit. */
static size_t round_steps, step_unit;
static pthread_barrier_t round_barrier;

static size_t replace_own(struct thread *thread, size_t steps)
{
	WITH_API(API_MEMALIGN, replace, &thread->lane, steps, false);
	return steps;
}

static inline __inlined void produce(enum api api, struct thread *thread)
{
	void **batch = thread->queue->batches[thread->lane.next / BATCH % BATCHES];
	const struct step *steps = thread->lane.steps + thread->lane.next % STEPS;

	sem_wait(&thread->queue->emptied);
	for (size_t i = 0; i < BATCH; i++)
		batch[i] = get_written(api, steps[i].size);
	sem_post(&thread->queue->filled);
}

static inline __inlined void consume(enum api api, struct thread *thread)
{
	void **batch = thread->queue->batches[thread->lane.next / BATCH % BATCHES];

	sem_wait(&thread->queue->filled);
	for (size_t i = 0; i < BATCH; i++)
		put(api, batch[i]);
	sem_post(&thread->queue->emptied);
}

static size_t produce_or_consume(struct thread *thread, size_t steps)
{
	bool producer = (thread - threads) % 2 == 0;

	for (size_t i = 0; i < steps / BATCH; i++, thread->lane.next += BATCH) {
		if (producer)
			WITH_API(API_MALLOC, produce, thread);
		else
			WITH_API(API_MALLOC, consume, thread);
	}
	return producer ? steps : 0;
}

static void *serve_rounds(void *argument)
{
	struct thread *thread = argument;

	pin_thread((thread - threads) % allowed_cpus());
	for (;;) {
		double start;

		pthread_barrier_wait(&round_barrier);
		start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		thread->pairs = run(thread, round_steps);
		thread->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
		pthread_barrier_wait(&round_barrier);
	}
	return NULL;
}

struct round crowd_round(void)
{
	double cpu_ns = 0, pairs = 0;

	pthread_barrier_wait(&round_barrier);
	pthread_barrier_wait(&round_barrier);
	for (unsigned int i = 0; i < thread_count; i++) {
		cpu_ns += threads[i].cpu_ns;
		pairs += (double)threads[i].pairs;
	}
	return (struct round){ .pair_ns = cpu_ns / pairs };
}

/* Also finds how many steps make a round. */
static void warm_up(void)
{
	double end = now_ns() + WARM_UP_NS;
	size_t done = 0;

	for (int round = 0; round < 3 || (done < WARM_UP_STEPS && now_ns() < end); round++) {
		double steps = ROUND_NS / crowd_round().pair_ns / thread_count;

		done += round_steps * thread_count;
		round_steps = step_unit * (size_t)ceil(steps / (double)step_unit);
	}
}

static void make_threads(const struct plan *plan)
{
	thread_count = plan->threads;
	threads = aligned_alloc(_Alignof(struct thread), thread_count * sizeof(*threads));
	if (!threads)
		err(1, "cannot allocate %u threads", thread_count);
}

static void start_threads(size_t (*work)(struct thread *thread, size_t steps), size_t unit)
{
	run = work;
	step_unit = unit;
	round_steps = unit;
	/* The first call reads the affinity, and must not race. */
	allowed_cpus();
	pthread_barrier_init(&round_barrier, NULL, thread_count + 1);
	for (unsigned int i = 0; i < thread_count; i++)
		start_thread(serve_rounds, &threads[i]);
}

static void start_replacers(const struct plan *plan)
{
	size_t slots = (LIVE + plan->threads - 1) / plan->threads;
	struct step *steps = plan_steps(1, slots, plan->smallest, plan->largest);

	make_threads(plan);
	for (unsigned int i = 0; i < thread_count; i++)
		lane_init(&threads[i].lane, steps, slots, i, thread_count);
	start_threads(replace_own, 8);
}

void start_crowd(const struct plan *plan)
{
	start_replacers(plan);
	warm_up();
}

void start_after_spike(const struct plan *plan)
{
	start_replacers(plan);
	crowd_round();
	spike(plan->smallest, plan->largest);
	spike(KIB, KIB);
	warm_up();
}

void start_batches(const struct plan *plan)
{
	const struct step *steps = plan_steps(1, 1, plan->smallest, plan->largest);

	if (plan->threads % 2)
		errx(2, "batches needs an even number of threads");
	make_threads(plan);
	for (unsigned int i = 0; i < thread_count; i += 2) {
		struct queue *queue = xcalloc(1, sizeof(*queue));

		sem_init(&queue->filled, 0, 0);
		sem_init(&queue->emptied, 0, BATCHES);
		threads[i] = (struct thread){ .lane.steps = steps, .queue = queue };
		threads[i + 1] = threads[i];
	}
	start_threads(produce_or_consume, (size_t)BATCH * BATCHES);
	warm_up();
}
