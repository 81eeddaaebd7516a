// SPDX-License-Identifier: GPL-2.0-only
/*
 * A SCHED_FIFO thread that preempts the holder of the allocator's lock must not spin, since the
 * holder cannot run until it stops. Spinning is bounded by the clock. So that the verdict does not
 * depend on the machine's load, that thread has a clock that advances only when it is read.
 */
#include <sched.h>
#include <sys/syscall.h>

#include "lib_batch.h"

#define CONTENDED_PAIRS	100
#define MOST_WAKE_UPS	20000
#define NS_PER_READING	100
/* About what it costs to sleep and be woken. */
#define MOST_SPIN_NS	5000

static __thread bool has_own_clock;
static __thread long own_clock_ns;

/* The library's calls come here too. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (!has_own_clock)
		return (int)syscall(SYS_clock_gettime, clock, now);
	own_clock_ns += NS_PER_READING;
	*now = (struct timespec){ own_clock_ns / 1000000000, own_clock_ns % 1000000000 };
	return 0;
}

struct contest {
	struct batch low, high;
	atomic_bool over;
	int contended_pairs;
	long longest_spin_ns;
};

static void replace_one(struct batch *batch)
{
	replace_slot(batch, next_random(&batch->seed) % batch->count);
}

static void stay_busy(void *argument)
{
	struct contest *contest = argument;

	while (!contest->over)
		replace_one(&contest->low);
}

static void interrupt(void *argument)
{
	struct contest *contest = argument;

	has_own_clock = true;
	for (int i = 0; i < MOST_WAKE_UPS && contest->contended_pairs < CONTENDED_PAIRS; i++) {
		usleep(500);
		own_clock_ns = 0;
		replace_one(&contest->high);
		contest->contended_pairs += own_clock_ns > 0;
		if (own_clock_ns > contest->longest_spin_ns)
			contest->longest_spin_ns = own_clock_ns;
	}
	has_own_clock = false;
	contest->over = true;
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
	struct member *crew = crew_start(2);
	struct contest contest = { 0 };
	int err = make_realtime(crew);

	if (err) {
		crew_end(crew, 2);
		SKIP(return, "SCHED_FIFO is not allowed here (errno %d)", err);
	}
	contest.low = new_batch(self->a, 4, 64 * KIB, 8 * MIB);
	contest.high = new_batch(self->a, 4, 64 * KIB, 8 * MIB);
	/* Grow the heap now, so that no pair has to. */
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 128 * MIB, 0)));

	begin_job(&crew[1], interrupt, &contest);
	run_job(&crew[0], stay_busy, &contest);
	await_job(&crew[1]);
	EXPECT_EQ(CONTENDED_PAIRS, contest.contended_pairs);
	/* A pair may wait for the allocator's lock and for a CPU heap's, in each of its calls. */
	EXPECT_LE(contest.longest_spin_ns, 4 * MOST_SPIN_NS);

	crew_end(crew, 2);
	end_batch(&contest.low);
	end_batch(&contest.high);
}

TEST_HARNESS_MAIN
