// SPDX-License-Identifier: GPL-2.0-only
/*
 * A SCHED_FIFO thread that preempts the holder of the allocator's lock must not spin, since the
 * holder cannot run until it stops. Spinning leaves nothing to count, so this counts the calls that
 * take far more processor time than they do behind a mutex, on which a waiter sleeps at once.
 */
#include <sched.h>

#include "lib_batch.h"

#define WAKE_UPS	300
/* What a bounded spin, and a few more system calls than the mutex's, may add. */
#define ALLOWANCE_NS	20000

struct contest {
	struct batch low, high;
	pthread_mutex_t *mutex;		/* around every pair, or NULL */
	atomic_bool over;
	int64_t pair_ns[WAKE_UPS];
};

static void replace_one(struct contest *contest, struct batch *batch)
{
	if (contest->mutex)
		pthread_mutex_lock(contest->mutex);
	replace_slot(batch, next_random(&batch->seed) % batch->count);
	if (contest->mutex)
		pthread_mutex_unlock(contest->mutex);
}

static void stay_busy(void *argument)
{
	struct contest *contest = argument;

	while (!contest->over)
		replace_one(contest, &contest->low);
}

static void interrupt(void *argument)
{
	struct contest *contest = argument;

	for (int i = 0; i < WAKE_UPS; i++) {
		int64_t start;

		usleep(500);
		start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		replace_one(contest, &contest->high);
		contest->pair_ns[i] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	contest->over = true;
}

static int compare_times(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

/* Leaves the times sorted. */
static void run_contest(struct member *crew, struct contest *contest, pthread_mutex_t *mutex)
{
	contest->mutex = mutex;
	contest->over = false;
	begin_job(&crew[1], interrupt, contest);
	run_job(&crew[0], stay_busy, contest);
	await_job(&crew[1]);
	qsort(contest->pair_ns, WAKE_UPS, sizeof(*contest->pair_ns), compare_times);
}

/* Put both threads on one processor, the second at the higher priority. Returns 0 or an errno. */
static int make_realtime(struct member *crew)
{
	cpu_set_t one;
	int err = 0;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	for (int i = 0; i < 2 && !err; i++)
		err = pthread_setaffinity_np(crew[i].thread, sizeof(one), &one) ?:
		      pthread_setschedparam(crew[i].thread, SCHED_FIFO,
					    &(struct sched_param){ .sched_priority = 1 + i });
	return err;
}

TEST_F(lib, a_thread_does_not_spin_on_a_holder_that_it_preempted)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	struct member *crew = crew_start(2);
	int err = make_realtime(crew), slow = 0;
	struct contest contest;
	int64_t bound_ns;

	if (err) {
		crew_end(crew, 2);
		SKIP(return, "SCHED_FIFO is not allowed here (errno %d)", err);
	}
	contest.low = new_batch(self->a, 4, 64 * KIB, 8 * MIB);
	contest.high = new_batch(self->a, 4, 64 * KIB, 8 * MIB);
	/* Grow the heap now, so that no pair has to. */
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 128 * MIB, 0)));

	run_contest(crew, &contest, &mutex);
	bound_ns = 2 * contest.pair_ns[WAKE_UPS * 3 / 4] + ALLOWANCE_NS;
	run_contest(crew, &contest, NULL);
	for (int i = 0; i < WAKE_UPS; i++)
		slow += contest.pair_ns[i] > bound_ns;
	TH_LOG("%d of %d pairs took over %jd ns", slow, WAKE_UPS, (intmax_t)bound_ns);
	EXPECT_LE(slow, WAKE_UPS / 5);

	crew_end(crew, 2);
	end_batch(&contest.low);
	end_batch(&contest.high);
}

TEST_HARNESS_MAIN
