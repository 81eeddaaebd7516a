/* SPDX-License-Identifier: GPL-2.0-only */
/* Clocks, and waiting for a condition. */
#ifndef SELFTESTS_WAITING_H
#define SELFTESTS_WAITING_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

/* The timeout for an event that must happen. It is long, for an emulated guest on a busy host. */
#define PATIENCE_MS	30000
/* The most that a test allows for an operation that must be quick. */
#define PROMPT_MS	10000

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline int64_t now_ms(void)
{
	return clock_ns(CLOCK_MONOTONIC) / 1000000;
}

/* Poll @condition for up to PATIENCE_MS. Returns whether it became true. */
#define EVENTUALLY(condition) ({					\
	int64_t deadline_ = now_ms() + PATIENCE_MS;			\
	bool true_;							\
									\
	while (!(true_ = (condition)) && now_ms() < deadline_)		\
		usleep(1000);						\
	true_;								\
})

#endif /* SELFTESTS_WAITING_H */
