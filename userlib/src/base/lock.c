// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/lock.h"

#define QUIET_NS	250
#define DEFER_NS	100000
#define SPIN_NS		200000
#define SLEEP_NS	1000000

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
	for (int64_t end = tdma_now_ns() + ns; tdma_now_ns() < end;)
		relax();
}

/* Whether any current holder unlocks, and nobody else locks, within QUIET_NS. */
static bool stays_free(const struct tdma_lock *lock)
{
	unsigned int unlocks = load_relaxed(&lock->unlocks) + load_relaxed(&lock->held);

	pause_for(QUIET_NS);
	return load_relaxed(&lock->unlocks) == unlocks && !load_relaxed(&lock->held);
}

/*
 * Each change of holder moves the heap to another processor's cache, which costs
 * more than the work. So for DEFER_NS a waiter leaves the lock to a thread that
 * takes it again and again. After that it competes for it.
 */
static bool spin(struct tdma_lock *lock)
{
	int64_t start = tdma_now_ns(), waited = 0;

	for (; waited < DEFER_NS; waited = tdma_now_ns() - start) {
		pause_for(waited / 4);
		if (stays_free(lock) && tdma_trylock(lock))
			return true;
	}
	for (; waited < SPIN_NS; waited = tdma_now_ns() - start) {
		if (!load_relaxed(&lock->held) && tdma_trylock(lock))
			return true;
		relax();
	}
	return false;
}

static void futex(struct tdma_lock *lock, int op)
{
	const long timeout[2] = { 0, SLEEP_NS };	/* SYS_futex takes longs, not time_t */
	int saved = errno;

	syscall(SYS_futex, &lock->held, op, 1, timeout, NULL, 0);
	errno = saved;
}

bool tdma_lock_timeout(struct tdma_lock *lock, int timeout_ms)
{
	struct tdma_backoff backoff;

	if (spin(lock))
		return true;
	backoff = tdma_backoff_start(timeout_ms);
	do {
		/* Left set on success, so that this thread's unlock wakes the next sleeper. */
		atomic_store(&lock->has_sleepers, true);
		if (tdma_trylock(lock))
			return true;
		futex(lock, FUTEX_WAIT_PRIVATE);
	} while (tdma_now_ns() < backoff.deadline_ns);
	return false;
}

void tdma_lock_wake(struct tdma_lock *lock)
{
	store_relaxed(&lock->has_sleepers, false);
	futex(lock, FUTEX_WAKE_PRIVATE);
}
