/* SPDX-License-Identifier: MIT */
/*
 * A mutex that is inline when free, and spins before it sleeps: it is nearly
 * always held for nanoseconds, but sometimes across an ioctl or a hook.
 *
 * Unlocking is a plain store, which halves the cost. It can miss a thread that
 * is just falling asleep, so sleepers also wake by themselves. It reads the lock
 * after letting go, so a lock's memory must never be freed.
 */
#ifndef TDMA_LOCK_H
#define TDMA_LOCK_H

#include <signal.h>
#include <stdatomic.h>

#include "base/util.h"

struct tdma_lock {
	_Atomic int held;
	atomic_uint turns;		/* how often it has been let go */
	atomic_bool has_sleepers;
};

/* Returns whether it got the lock in time. A negative @timeout_ms means no limit. */
bool tdma_lock_within(struct tdma_lock *lock, int timeout_ms);
void tdma_lock_wake(struct tdma_lock *lock);

static inline bool tdma_trylock(struct tdma_lock *lock)
{
	return !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
}

static inline void tdma_lock(struct tdma_lock *lock)
{
	if (unlikely(!tdma_trylock(lock)))
		tdma_lock_within(lock, -1);
}

static inline void tdma_unlock(struct tdma_lock *lock)
{
	store_relaxed(&lock->turns, load_relaxed(&lock->turns) + 1);
	store_release(&lock->held, 0);
	if (unlikely(load_relaxed(&lock->has_sleepers)))
		tdma_lock_wake(lock);
}

/* Paces a loop that waits for something which nothing announces. */
struct tdma_pacer {
	int64_t deadline_ns;
	int64_t nap_ns;
};

/* A negative @timeout_ms means no limit. */
struct tdma_pacer tdma_pacer_start(int timeout_ms);
/* Sleeps, longer each time, under @signals unless NULL. Returns 0, -ETIMEDOUT or -EINTR. */
int tdma_pacer_nap(struct tdma_pacer *pacer, const sigset_t *signals);

#endif /* TDMA_LOCK_H */
