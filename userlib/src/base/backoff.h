/* SPDX-License-Identifier: MIT */
/* Exponential backoff, for a loop that polls because nothing would wake it. */
#ifndef TDMA_BASE_BACKOFF_H
#define TDMA_BASE_BACKOFF_H

#include <signal.h>
#include <stdint.h>

struct tdma_backoff {
	int64_t deadline_ns;
	int64_t sleep_ns;
};

int64_t tdma_now_ns(void);

/* A negative @timeout_ms means no limit. */
struct tdma_backoff tdma_backoff_start(int timeout_ms);
/* Sleeps, with the signal mask @signals unless that is NULL. Returns 0, -ETIMEDOUT or -EINTR. */
int tdma_backoff_sleep(struct tdma_backoff *backoff, const sigset_t *signals);

#endif /* TDMA_BASE_BACKOFF_H */
