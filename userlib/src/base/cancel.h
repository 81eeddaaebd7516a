/* SPDX-License-Identifier: MIT */
/*
 * A thread that is cancelled while it holds a lock would never release it. So cancellation is
 * disabled around every cancellation point, and every caller's callback, that can run under one.
 */
#ifndef TDMA_BASE_CANCEL_H
#define TDMA_BASE_CANCEL_H

#include <pthread.h>

static inline int tdma_cancel_disable(void)
{
	int old;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old);
	return old;
}

static inline void tdma_cancel_restore(const int *old)
{
	pthread_setcancelstate(*old, NULL);
}

/* A declaration that disables cancellation until the end of its block. */
#define TDMA_DEFER_CANCEL \
	const int cancel_state __attribute__((__cleanup__(tdma_cancel_restore), __unused__)) = \
		tdma_cancel_disable()

#endif /* TDMA_BASE_CANCEL_H */
