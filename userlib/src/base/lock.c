// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/lock.h"

#define REST_NS		250
#define LONGEST_RUN_NS	100000
#define SPIN_NS		200000
#define SLEEP_NS	1000000

#define FIRST_NAP_NS	50000
#define LAST_NAP_NS	4000000

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#else
	atomic_signal_fence(memory_order_seq_cst);
#endif
}

static void pause_for(int64_t ns)
{
	for (int64_t end = now_ns() + ns; now_ns() < end;)
		relax();
}

/* Whether nobody takes the lock for a moment, after any holder has let go. */
static bool is_at_rest(const struct tdma_lock *lock)
{
	unsigned int turns = load_relaxed(&lock->turns) + load_relaxed(&lock->held);

	pause_for(REST_NS);
	return load_relaxed(&lock->turns) == turns && !load_relaxed(&lock->held);
}

/*
 * Each change of holder moves the heap to another processor's cache, which costs
 * more than the work. So a thread that takes the lock back to back is left to
 * finish its run, up to a point.
 */
static bool spin(struct tdma_lock *lock)
{
	int64_t start = now_ns(), waited = 0;

	for (; waited < LONGEST_RUN_NS; waited = now_ns() - start) {
		pause_for(waited / 4);
		if (is_at_rest(lock) && tdma_trylock(lock))
			return true;
	}
	for (; waited < SPIN_NS; waited = now_ns() - start) {
		if (!load_relaxed(&lock->held) && tdma_trylock(lock))
			return true;
		relax();
	}
	return false;
}

static void futex(struct tdma_lock *lock, int op)
{
	const long timeout[2] = { 0, SLEEP_NS };	/* the kernel's, whatever time_t is */
	int saved = errno;

	syscall(SYS_futex, &lock->held, op, 1, timeout, NULL, 0);
	errno = saved;
}

bool tdma_lock_within(struct tdma_lock *lock, int timeout_ms)
{
	struct tdma_pacer pacer;

	if (spin(lock))
		return true;
	pacer = tdma_pacer_start(timeout_ms);
	do {
		/* It stays set on success, so that this thread wakes the next. */
		atomic_store(&lock->has_sleepers, true);
		if (tdma_trylock(lock))
			return true;
		futex(lock, FUTEX_WAIT_PRIVATE);
	} while (now_ns() < pacer.deadline_ns);
	return false;
}

void tdma_lock_wake(struct tdma_lock *lock)
{
	store_relaxed(&lock->has_sleepers, false);
	futex(lock, FUTEX_WAKE_PRIVATE);
}

struct tdma_pacer tdma_pacer_start(int timeout_ms)
{
	return (struct tdma_pacer){
		.deadline_ns = timeout_ms < 0 ? INT64_MAX : now_ns() + timeout_ms * 1000000LL,
		.nap_ns = FIRST_NAP_NS,
	};
}

int tdma_pacer_nap(struct tdma_pacer *pacer, const sigset_t *signals)
{
	int64_t left = pacer->deadline_ns - now_ns();
	struct timespec nap = { .tv_nsec = (long)(left < pacer->nap_ns ? left : pacer->nap_ns) };

	if (left <= 0)
		return -ETIMEDOUT;
	if (pacer->nap_ns < LAST_NAP_NS)
		pacer->nap_ns += pacer->nap_ns / 2;
	return ppoll(NULL, 0, &nap, signals) < 0 && errno == EINTR ? -EINTR : 0;
}
