/* SPDX-License-Identifier: MIT */
/*
 * A mutex that is inline when uncontended, and is nearly always held for nanoseconds. A waiter
 * spins for 2 us, or longer if other threads keep taking the lock, and then sleeps.
 *
 * Unlocking is a plain store, which halves the cost. That can miss a thread that is just falling
 * asleep, so sleepers also wake on a timeout. Unlocking reads the lock after releasing it, so a
 * lock's memory must never be freed.
 */
#ifndef TDMA_BASE_LOCK_H
#define TDMA_BASE_LOCK_H

#include <pthread.h>

#include "base/assert.h"

struct tdma_lock {
	/* These are one futex word, so that nobody falls asleep once either is cleared. */
	_Atomic uint16_t held, has_sleepers;
	atomic_uint unlocks;
	_Atomic pthread_t holder;	/* kept only for assertions */
};

#define tdma_assert_held(lock) tdma_assert(load_relaxed(&(lock)->holder) == pthread_self())

/* Returns whether it got the lock in time. A negative @timeout_ms means no limit. */
bool tdma_lock_timeout(struct tdma_lock *lock, int timeout_ms);
void tdma_lock_wake(struct tdma_lock *lock);

static inline bool tdma_trylock(struct tdma_lock *lock)
{
	if (atomic_exchange_explicit(&lock->held, 1, memory_order_acquire))
		return false;
	if (TDMA_ASSERTING)
		store_relaxed(&lock->holder, pthread_self());
	return true;
}

/* Returns whether it had to wait. */
static inline bool tdma_lock(struct tdma_lock *lock)
{
	return unlikely(!tdma_trylock(lock)) && tdma_lock_timeout(lock, -1);
}

static inline void tdma_unlock(struct tdma_lock *lock)
{
	tdma_assert_held(lock);
	if (TDMA_ASSERTING)
		store_relaxed(&lock->holder, 0);
	store_relaxed(&lock->unlocks, load_relaxed(&lock->unlocks) + 1);
	store_release(&lock->held, 0);
	if (unlikely(load_relaxed(&lock->has_sleepers)))
		tdma_lock_wake(lock);
}

#endif /* TDMA_BASE_LOCK_H */
