// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/lock.h"

/* Long enough for any holder that is running, and not in a system call, to unlock. */
#define STALL_NS		2000
#define QUIET_NS		100
#define SPIN_NS			50000
#define FIRST_TIMEOUT_NS	1000000
#define LONGEST_TIMEOUT_NS	256000000
#define HELD_WITH_SLEEPERS	0x00010001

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

static int64_t pause_until(int64_t end)
{
	int64_t now;

	do {
		relax();
		now = tdma_now_ns();
	} while (now < end);
	return now;
}

/*
 * It spins only while the lock keeps being released, which shows that its holders are running.
 *
 * Each change of holder moves the heap to another processor's cache, which costs more than the
 * work. So it takes the lock only if the holder has left it alone for a moment, and the pauses
 * grow while the holder does not. After SPIN_NS it competes like a thread that has just woken.
 */
static bool spin(struct tdma_lock *lock)
{
	int64_t start = tdma_now_ns(), now = start, progress_at = start;
	unsigned int seen = load_relaxed(&lock->unlocks);

	while (now - start < SPIN_NS && now - progress_at < STALL_NS) {
		unsigned int unlocks = load_relaxed(&lock->unlocks) + load_relaxed(&lock->held);

		now = pause_until(now + QUIET_NS);
		if (load_relaxed(&lock->unlocks) == unlocks && !load_relaxed(&lock->held) &&
		    tdma_trylock(lock))
			return true;
		if (load_relaxed(&lock->unlocks) != seen) {
			seen = load_relaxed(&lock->unlocks);
			now = pause_until(now + (now - start) / 2);
			progress_at = now;
		}
	}
	return false;
}

static void futex(struct tdma_lock *lock, int op, int value, long timeout_ns)
{
	const long timeout[2] = { 0, timeout_ns };	/* SYS_futex takes longs, not time_t */
	int saved = errno;

	syscall(SYS_futex, &lock->held, op, value, timeout, NULL, 0);
	errno = saved;
}

bool tdma_lock_timeout(struct tdma_lock *lock, int timeout_ms)
{
	struct tdma_backoff backoff;
	long sleep_ns = 0;

	if (spin(lock))
		return true;
	backoff = tdma_backoff_start(timeout_ms);
	for (;;) {
		/* Left set on return, so that the next unlock wakes the next sleeper. */
		bool was_set = atomic_exchange(&lock->has_sleepers, true);

		if (tdma_trylock(lock))
			return true;
		if (tdma_now_ns() >= backoff.deadline_ns)
			return false;
		/* An unlock can miss only a flag that has just been set. */
		if (!was_set || !sleep_ns || timeout_ms >= 0)
			sleep_ns = FIRST_TIMEOUT_NS;
		else if (sleep_ns < LONGEST_TIMEOUT_NS)
			sleep_ns *= 4;
		futex(lock, FUTEX_WAIT_PRIVATE, HELD_WITH_SLEEPERS, sleep_ns);
	}
}

void tdma_lock_wake(struct tdma_lock *lock)
{
	store_relaxed(&lock->has_sleepers, false);
	futex(lock, FUTEX_WAKE_PRIVATE, 1, 0);
}
