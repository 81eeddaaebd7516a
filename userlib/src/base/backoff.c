// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <time.h>

#include "base/backoff.h"

#define FIRST_SLEEP_NS		50000
#define LONGEST_SLEEP_NS	4000000

int64_t tdma_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

struct tdma_backoff tdma_backoff_start(int timeout_ms)
{
	return (struct tdma_backoff){
		.deadline_ns = timeout_ms < 0 ? INT64_MAX : tdma_now_ns() + timeout_ms * 1000000LL,
		.sleep_ns = FIRST_SLEEP_NS,
	};
}

int tdma_backoff_sleep(struct tdma_backoff *backoff, const sigset_t *signals)
{
	int64_t left = backoff->deadline_ns - tdma_now_ns();
	struct timespec pause = {
		.tv_nsec = (long)(left < backoff->sleep_ns ? left : backoff->sleep_ns),
	};

	if (left <= 0)
		return -ETIMEDOUT;
	if (backoff->sleep_ns < LONGEST_SLEEP_NS)
		backoff->sleep_ns += backoff->sleep_ns / 2;
	return ppoll(NULL, 0, &pause, signals) < 0 && errno == EINTR ? -EINTR : 0;
}
